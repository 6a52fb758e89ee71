"""Slices the attributes of nodes or edges: in Rust where it can, and else by torch."""

import functools
import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .. import _graphfeed

# Integers stand in for the types that NumPy lacks, such as bfloat16.
_STAND_INS = {1: np.uint8, 2: np.int16, 4: np.int32, 8: np.int64}


class Columns:
    """Some attributes of one node type or relation, each with the dimension to slice."""

    def __init__(self, attributes: Iterable[tuple[str, Any, int]], rows: int) -> None:
        self.native: list[_graphfeed.Column] = []
        self._layouts: list[tuple[str, Any, tuple[int, ...], torch.dtype | None]] = []
        self._others: list[tuple[str, Any, int]] = []
        for key, value, dim in attributes:
            length = value.shape[dim] if isinstance(value, Tensor | np.ndarray) else len(value)
            if length < rows:
                raise ValueError(f"'{key}' has {length} rows, but the loader's graph needs {rows}")
            if (raw := _bytes_of(key, value, dim)) is None:
                self._others.append((key, value, dim))
            else:
                self.native.append(_graphfeed.Column(raw, length))
                dtype, real = types_of(value)
                self._layouts.append((key, dtype, (-1, *value.shape[1:]), real))

    def __bool__(self) -> bool:
        return bool(self.native or self._others)

    def fill(self, store: Any, gathered: list[NDArray[np.uint8]], index: Tensor) -> None:
        """Sets each attribute to the rows `index`, which for the native ones are `gathered`."""
        for (key, dtype, shape, real), raw in zip(self._layouts, gathered, strict=True):
            tensor = torch.from_numpy(raw.view(dtype).reshape(shape))
            store[key] = tensor if real is None else tensor.view(real)
        for key, value, dim in self._others:
            store[key] = take(value, index, dim)


def take(value: Any, index: Tensor, dim: int) -> Any:
    if isinstance(value, Tensor):
        return value.index_select(dim, index.to(value.device, torch.int64))
    if isinstance(value, np.ndarray):
        return torch.from_numpy(np.take(value, index.numpy(), axis=dim))
    if isinstance(value, list | tuple):
        return [value[row] for row in index.tolist()]
    return value[index.to(value.device, torch.int64)]


def _bytes_of(key: str, value: Any, dim: int) -> NDArray[np.uint8] | None:
    """The memory of an attribute whose rows lie end to end."""
    if not isinstance(value, Tensor | np.ndarray) or dim % value.ndim != 0 or 0 in value.shape:
        return None
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in "biufc" or not value.dtype.isnative:
            raise TypeError(f"'{key}' is an array of {value.dtype}, which a tensor cannot hold")
        return np.asarray(value).reshape(-1).view(np.uint8) if value.flags.c_contiguous else None
    if not is_dense(value) or not value.is_contiguous():
        return None
    _watch(value.untyped_storage())
    return flat_bytes(value)


def is_dense(value: Tensor) -> bool:
    """Whether copying its bytes is all that torch would do to copy it."""
    is_plain = type(value) in (Tensor, torch.nn.Parameter) and value.layout == torch.strided
    needs_torch = value.requires_grad or value.is_quantized or value.is_conj() or value.is_neg()
    return is_plain and value.is_cpu and not (needs_torch or value.is_nested)


def flat_bytes(value: Tensor) -> NDArray[np.uint8]:
    """The memory of a contiguous tensor."""
    return value.detach().as_strided((value.numel(),), (1,)).view(torch.uint8).numpy()


def types_of(value: Tensor | NDArray[Any]) -> tuple[Any, torch.dtype | None]:
    """The NumPy type of the values, and the torch type to view them as, if that differs."""
    if isinstance(value, np.ndarray):
        return value.dtype, None
    try:
        return torch.empty(0, dtype=value.dtype, device="cpu").numpy().dtype, None
    except TypeError:
        return _STAND_INS[value.element_size()], value.dtype


def _watch(storage: torch.UntypedStorage) -> None:
    """Moving a storage to shared memory frees its old memory, even under a NumPy view.

    `share_memory_` does so, and so does sending a tensor to another process. Both go through these
    two methods, which from now on first give the workers a copy.
    """
    for name in ("_share_fd_cpu_", "_share_filename_cpu_"):
        setattr(storage, name, functools.partial(_share, weakref.ref(storage), name))


def _share(reference: weakref.ref[Any], name: str, *args: Any, **kwargs: Any) -> Any:
    storage: Any = reference()
    if not storage.is_shared():
        _graphfeed.copy_columns_within(storage.data_ptr(), storage.data_ptr() + storage.nbytes())
    return getattr(type(storage), name)(storage, *args, **kwargs)
