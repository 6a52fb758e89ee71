"""Many small graphs as concatenated columns, and PyG's `Batch` of some of them."""

from __future__ import annotations

import copy
import math
import operator
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.typing import SparseTensor, TensorFrame

from .. import _graphfeed
from .._checks import Integers
from ._columns import flat_bytes, is_dense, types_of
from ._lazy import LazyDict

if TYPE_CHECKING:
    from .._graphfeed import _Joined


class UnpackableError(ValueError):
    """The graphs hold something that only PyG can join."""


class Column(NamedTuple):
    """As the native module takes it. `rows` and `shifts` name counts by their number."""

    values: NDArray[np.uint8]
    planes: int
    width: int
    rows: int
    shifts: list[int]
    is_narrow: bool


class Layout(NamedTuple):
    """How a column's bytes become an attribute, of the shape `[*outer, rows, *inner]`."""

    store: int
    key: str
    dtype: Any
    real: torch.dtype | None
    outer: tuple[int, ...]
    inner: tuple[int, ...]
    rows: int


class Packed:
    """A copy of the graphs, from which `assemble` gives what `Batch.from_data_list` would."""

    def __init__(
        self, graphs: list[Any], follow_batch: list[str] | None, exclude_keys: list[str] | None
    ) -> None:
        stores = _aligned_stores(graphs)
        # A copy lacks the notes that a store keeps on its attributes, which batches must not share.
        self._template = copy.copy(Batch.from_data_list(graphs[:1], follow_batch, exclude_keys))
        names = [store._key for store in self._template.stores]
        self.count = len(graphs)
        # Each distinct list of a number for each graph, such as its nodes, with its own number.
        self._counts: dict[tuple[int, ...], int] = {}
        # For each store's attributes: the counts of their rows, and those that values rise by.
        self._rows: dict[Any, dict[str, int]] = {name: {} for name in names}
        self._rises: dict[Any, dict[str, tuple[int, ...] | None]] = {name: {} for name in names}
        self._layouts: list[Layout] = []
        # These start with a store's number: (key, values), then each graph's `num_nodes`,
        # then (the name of a `batch`, the name of its `ptr`, counts).
        self._lists: list[tuple[int, str, list[Any]]] = []
        self._num_nodes: list[tuple[int, list[int]]] = []
        self._followed: list[tuple[int, str, str, int]] = []
        columns = []
        for place, name in enumerate(names):
            own = stores[name]
            for key in [key for key in own[0] if key not in (exclude_keys or ())]:
                values = [store[key] for store in own]
                if key == "num_nodes":
                    self._num_nodes.append((place, values))
                    continue
                if _stays_a_list(values):
                    rows = self._number([1] * self.count)
                    self._lists.append((place, key, values))
                    self._rises[name][key] = None
                else:
                    columns.append(self._column(place, key, values, graphs, own))
                    rows = columns[-1].rows
                self._rows[name][key] = rows
                if key in (follow_batch or ()):
                    self._followed.append((place, f"{key}_batch", f"{key}_ptr", rows))
            if "ptr" in self._template.stores[place]:
                nodes = self._number([store.num_nodes or 0 for store in own])
                self._followed.append((place, "batch", "ptr", nodes))
        counts = [np.array(each, np.int64) for each in self._counts]
        followed = [rows for *_, rows in self._followed]
        self.native = _graphfeed.Graphs(self.count, counts, columns, followed)

    def identity(self) -> list[Any]:
        return [self._rows, list(self._counts)]

    def assemble(self, index: Integers, joined: _Joined) -> Any:
        """It writes the stores' dicts directly, since PyG's setters would double a batch's time."""
        totals, bounds, columns, owners = joined
        out, tensor, chosen = _shallow_copy(self._template), torch.from_numpy, index.tolist()
        stores = out.stores
        for (place, key, dtype, real, outer, inner, rows), raw in zip(
            self._layouts, columns, strict=True
        ):
            value = tensor(np.ndarray((*outer, totals[rows], *inner), dtype, raw))
            stores[place]._mapping[key] = value if real is None else value.view(real)
        for place, key, values in self._lists:
            stores[place]._mapping[key] = [values[graph] for graph in chosen]
        for place, values in self._num_nodes:
            vars(stores[place])["_num_nodes"] = nodes = [values[graph] for graph in chosen]
            stores[place]._mapping["num_nodes"] = sum(nodes)
        for (place, batch, ptr, rows), owner in zip(self._followed, owners, strict=True):
            mapping = stores[place]._mapping
            mapping[batch], mapping[ptr] = tensor(owner), tensor(bounds[rows].copy())
        vars(stores[0]).update(
            _num_graphs=len(chosen),
            _slice_dict=LazyDict(_by_attribute, self._rows, bounds, operator.getitem),
            _inc_dict=LazyDict(_by_attribute, self._rises, bounds, _starts),
        )
        return out

    def _number(self, counts: list[int]) -> int:
        return self._counts.setdefault(tuple(counts), len(self._counts))

    def _column(
        self, place: int, key: str, values: list[Any], graphs: list[Any], stores: list[Any]
    ) -> Column:
        parts, dim = _tensors(key, values, graphs[0], stores[0])
        whole = torch.cat(parts, dim)
        # PyG shows `__inc__` a number as it is, and a tensor with the dimension that it gained.
        seen = parts if isinstance(values[0], Tensor) else values
        steps = [g.__inc__(key, *at) for g, *at in zip(graphs, seen, stores, strict=True)]
        outer, inner = tuple(whole.shape[:dim]), tuple(whole.shape[dim + 1 :])
        planes, rises = math.prod(outer), _rises(key, steps, whole, dim)
        rows, by = self._number([p.shape[dim] for p in parts]), tuple(map(self._number, rises))
        self._layouts.append(Layout(place, key, *types_of(whole), outer, inner, rows))
        self._rises[stores[0]._key][key] = by
        shifts = list(by * (planes // len(by))) if any(map(any, rises)) else []
        width = math.prod(inner) * whole.element_size()
        raw = flat_bytes(whole.contiguous())
        return Column(raw, planes, width, rows, shifts, whole.dtype == torch.int32)


def _shallow_copy(batch: Any) -> Any:
    """As `copy.copy`, without the setters that a `Data` goes through."""
    if type(batch).__copy__ is not Data.__copy__:
        return copy.copy(batch)
    source = batch._store
    out, store = object.__new__(type(batch)), object.__new__(type(source))
    vars(out).update(vars(batch), _store=store)
    vars(store).update(vars(source), _mapping=source._mapping.copy(), _parent=weakref.ref(out))
    return out


def _aligned_stores(graphs: list[Any]) -> dict[Any, list[Any]]:
    """For each node type and relation, and `None` for the graph itself, every graph's store."""
    kinds = set(map(type, graphs))
    if (
        len(kinds) != 1
        or not isinstance(graphs[0], Data | HeteroData)
        or isinstance(graphs[0], Batch)
    ):
        raise UnpackableError("the items are not all Data or all HeteroData")
    stores: dict[Any, list[Any]] = {}
    for graph in graphs:
        for store in graph.stores:
            stores.setdefault(store._key, []).append(store)
    for own in stores.values():
        keys = set(own[0])
        if len(own) != len(graphs) or any(set(store) != keys for store in own):
            raise UnpackableError("the graphs do not all have the same attributes")
        if keys & {"batch", "ptr"}:
            raise UnpackableError("the graphs have a 'batch' or 'ptr' of their own")
    return stores


def _stays_a_list(values: list[Any]) -> bool:
    def is_joined(value: Any) -> bool:
        if isinstance(value, Sequence) and not isinstance(value, str):
            return len(value) > 0 and isinstance(value[0], Tensor | SparseTensor)
        return isinstance(value, Tensor | SparseTensor | TensorFrame | int | float | Mapping)

    return not any(map(is_joined, values))


def _tensors(key: str, values: list[Any], graph: Any, store: Any) -> tuple[list[Tensor], int]:
    """Each graph's value as a tensor, and the dimension to join them along."""
    first = values[0]
    if isinstance(first, int | float) and all(type(value) is type(first) for value in values):
        return list(torch.tensor(values).split(1)), 0
    if not all(isinstance(value, Tensor) and is_dense(value) for value in values):
        raise UnpackableError(f"'{key}' is not always a dense tensor on the CPU without gradients")
    dim = graph.__cat_dim__(key, first, store)
    if dim is None or first.dim() == 0:
        values = [value.unsqueeze(0) for value in values]
    dim = (dim or 0) % values[0].dim()
    forms = {(v.dtype, v.dim(), v.shape[:dim], v.shape[dim + 1 :]) for v in values}
    if len(forms) > 1:
        raise UnpackableError(f"'{key}' differs in type or shape between graphs")
    return values, dim


def _rises(key: str, steps: list[Any], whole: Tensor, dim: int) -> list[list[int]]:
    """What each graph adds to later ones: one list, or one for each end of a typed relation."""
    if all(isinstance(step, int) for step in steps):
        if any(steps) and whole.dtype not in (torch.int32, torch.int64):
            raise UnpackableError(f"'{key}' rises from graph to graph, but holds {whole.dtype}")
        return [steps]
    is_pairs = (whole.dtype, whole.dim(), len(whole), dim) == (torch.int64, 2, 2, 1)
    forms = {(step.dtype, step.shape) if isinstance(step, Tensor) else None for step in steps}
    if is_pairs and forms == {(torch.int64, (2, 1))}:
        return torch.cat(steps, 1).tolist()
    raise UnpackableError(f"'{key}' rises by something else than an integer or a pair of them")


def _starts(bounds: list[Integers], by: tuple[int, ...]) -> Integers:
    """What `_rises` comes to for each graph of a batch, in the shape that PyG gives it."""
    if len(by) == 1:
        return bounds[by[0]][:-1]
    return np.stack([bounds[each][:-1] for each in by], 1)[..., None]


def _by_attribute(
    counts: dict[Any, dict[str, Any]], bounds: list[Integers], read: Callable[..., Integers]
) -> dict[Any, Any]:
    """A table for `to_data_list`. The graph's own attributes stand beside the types' tables."""
    tables = {
        name: {
            key: None if of is None else torch.tensor(read(bounds, of)) for key, of in own.items()
        }
        for name, own in counts.items()
    }
    return {**tables.pop(None), **tables}
