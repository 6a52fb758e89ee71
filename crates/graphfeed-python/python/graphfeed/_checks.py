"""Turns arguments into what the native module takes, or says what is wrong with them."""

import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Integers = NDArray[np.int64]


def whole(name: str, value: Any, least: int = 0, most: int = 2**63 - 1) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"'{name}' must be an integer, not {value!r}") from None
    if not least <= number <= most:
        raise ValueError(f"'{name}' is {number}, but must be from {least} to {most}")
    return number


def integers(name: str, values: ArrayLike) -> Integers:
    """A contiguous vector, which is copied only if it has to be."""
    array = np.asarray(values)
    if array.size > 0 and array.dtype.kind not in "iu":
        raise TypeError(f"'{name}' must hold integers, not {array.dtype}")
    if array.ndim != 1:
        raise ValueError(f"'{name}' must have one dimension, but has the shape {list(array.shape)}")
    if array.dtype == np.uint64 and array.max(initial=0) >= 2**63:
        raise ValueError(f"'{name}' holds {array.max()}, which is too large")
    return np.require(array, np.int64, ["C", "A"])


def floats(name: str, values: ArrayLike) -> NDArray[np.float32]:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"'{name}' must hold numbers, not {array.dtype}")
    return np.require(array, np.float32, ["C", "A"])


def edge_ends(name: str, edge_index: ArrayLike) -> tuple[Integers, Integers]:
    array = np.asarray(edge_index)
    if array.ndim != 2 or len(array) != 2:
        raise ValueError(f"'{name}' must have the shape [2, E], not {list(array.shape)}")
    return integers(name, array[0]), integers(name, array[1])
