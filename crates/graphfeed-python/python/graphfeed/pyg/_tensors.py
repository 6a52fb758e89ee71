"""Checks the tensors that describe a graph or its seeds."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch_geometric.data import Data

from .._checks import Integers, edge_ends, floats, integers


def to_numpy(name: str, value: Any) -> NDArray[Any]:
    """A view if there can be one. It must not be kept, since torch may move the memory."""
    if not isinstance(value, Tensor):
        return np.asarray(value)
    if value.layout != torch.strided:
        raise TypeError(f"'{name}' must be a dense tensor, not {value.layout}")
    if type(value) is not Tensor and hasattr(value, "as_tensor"):
        value = value.as_tensor()
    return (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)


def ends_of(name: str, edge_index: Any) -> tuple[Integers, Integers]:
    return edge_ends(name, to_numpy(name, edge_index))


def times_of(name: str, times: Any, count: int) -> Integers:
    array = integers(name, to_numpy(name, times))
    check_length(name, array, count)
    return array


def weights_of(name: str, weights: Any, count: int) -> NDArray[np.float32]:
    array = floats(name, to_numpy(name, weights))
    if array.shape != (count,):
        raise ValueError(f"'{name}' must have the shape [{count}], not {list(array.shape)}")
    return array


def check_length(name: str, values: Any, count: int) -> None:
    if tuple(values.shape[:1]) != (count,):
        raise ValueError(f"'{name}' needs {count} entries, but has the shape {list(values.shape)}")


def check_ids(name: str, ids: Integers, count: int) -> None:
    for id_ in (ids.min(), ids.max()) if len(ids) else ():
        if not 0 <= id_ < count:
            raise ValueError(f"'{name}' holds {id_}, but ids must be at least 0 and below {count}")


def check_plain(user: str, data: Any) -> None:
    if not isinstance(data, Data):
        raise TypeError(f"'{user}' takes a Data, not a {type(data).__name__}")
    if data.edge_index is None:
        raise ValueError(f"'{user}' needs data with an 'edge_index'")


def new_key(generator: torch.Generator | None = None) -> int:
    """A random key from torch's generator, so that `torch.manual_seed` repeats a run."""
    return int(torch.empty((), dtype=torch.int64, device="cpu").random_(generator=generator))
