"""The native module. Every array that it takes has one dimension, and is contiguous."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, Protocol, Self, TypeAlias, final, type_check_only

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "VERSION",
    "Adjacency",
    "Column",
    "Dataset",
    "Draw",
    "Gatherer",
    "Graph",
    "Graphs",
    "LinkSampler",
    "Loader",
    "NeighborSampler",
    "SaintSampler",
    "Stream",
    "Workspace",
    "after_fork",
    "before_fork",
    "compress",
    "copy_columns_within",
]

_Integers: TypeAlias = NDArray[np.int64]
_Floats: TypeAlias = NDArray[np.float32]
_Bytes: TypeAlias = NDArray[np.uint8]
_Path: TypeAlias = str | PathLike[str]
# Sources and destinations.
_Edges: TypeAlias = tuple[_Integers, _Integers]
# An epoch's key, and a step.
_Place: TypeAlias = tuple[int, int]
# Ids, each row's tree, the rows of each hop, and each column's bytes.
_SampledNodes: TypeAlias = tuple[NDArray[Any], NDArray[Any] | None, list[int], list[_Bytes]]
# The [2, E] rows, ids, the edges of each hop, and each column's bytes.
_SampledEdges: TypeAlias = tuple[NDArray[Any], _Integers, list[int], list[_Bytes]]
# By node type, by relation, and the rows of the links' sources and then destinations.
_Batch: TypeAlias = tuple[list[_SampledNodes], list[_SampledEdges], _Integers]
# Whole graphs: each count's total and bounds, each column's bytes, and each followed row's graph.
_Joined: TypeAlias = tuple[list[int], list[_Integers], list[_Bytes], list[_Integers]]

@type_check_only
class _Fields(Protocol):
    """An object with the fields of the matching Rust struct."""

VERSION: str

def before_fork() -> None: ...
def after_fork() -> None: ...
def copy_columns_within(start: int, end: int) -> None: ...
def compress(edges: _Edges, nodes: int, by_source: bool) -> list[_Integers]: ...

@final
class Column:
    def __new__(cls, bytes: _Bytes, rows: int) -> Self: ...

@final
class Draw: ...

@final
class Workspace:
    def __new__(cls) -> Self: ...

@final
class Gatherer:
    def __new__(
        cls,
        workspace: Workspace,
        node_columns: Sequence[Sequence[Column]],
        edge_columns: Sequence[Sequence[Column]],
        is_narrow: bool,
    ) -> Self: ...
    def make(self, draw: Draw) -> Any:
        """A `_Batch`, or a `_Joined` for a draw of whole graphs."""

@final
class Stream:
    def __new__(cls, gatherer: Gatherer, workers: int, prefetch: int) -> Self: ...
    @property
    def taken(self) -> int: ...
    def submit(self, draw: Draw) -> None: ...
    def take(self, timeout: float) -> Any: ...

@final
class Graph:
    def __new__(cls, nodes: Sequence[_Fields], relations: Sequence[_Fields]) -> Self: ...
    def fingerprint(self) -> int: ...

@final
class NeighborSampler:
    def __new__(cls, graph: Graph, options: _Fields) -> Self: ...
    def draw(self, place: _Place, of: int, nodes: _Integers, times: _Integers | None) -> Draw: ...

@final
class LinkSampler:
    def __new__(cls, neighbors: NeighborSampler, options: _Fields) -> Self: ...
    def draw(
        self, place: _Place, sources: _Integers, destinations: _Integers, times: _Integers | None
    ) -> Draw: ...

@final
class SaintSampler:
    def __new__(cls, edges: _Edges, nodes: int, kind: str, count: int, length: int) -> Self: ...
    def draw(self, place: _Place) -> Draw: ...
    def count_hits(
        self, steps: int, coverage: int, key: int
    ) -> tuple[int, NDArray[np.uint32], NDArray[np.uint32]]: ...
    def fingerprint(self) -> int: ...

@final
class Adjacency:
    def __new__(
        cls, offsets: _Integers, ends: _Integers, bounds: _Integers, by_source: bool
    ) -> Self: ...
    def draw(self, parts: _Integers, with_ids: bool) -> Draw: ...
    def fingerprint(self) -> list[int]: ...

@final
class Graphs:
    def __new__(
        cls,
        graphs: int,
        counts: Sequence[_Integers],
        columns: Sequence[_Fields],
        followed: Sequence[int],
    ) -> Self: ...
    def draw(self, graphs: _Integers) -> Draw: ...

@final
class Dataset:
    def __new__(
        cls,
        edges: _Edges,
        nodes: int,
        features: tuple[_Floats, int] | None,
        labels: _Integers | tuple[_Floats, int] | None,
        splits: Sequence[_Integers],
    ) -> Self: ...
    @staticmethod
    def load(source: _Path | None, settings: Sequence[str]) -> Dataset: ...
    def node_types(self) -> list[tuple[str, int]]: ...
    def relations(self) -> list[tuple[str, str, str, int]]: ...
    def edge_index(self, relation: str | None) -> _Integers: ...
    def features(self, of: str | None) -> _Floats | None: ...
    def labels(self) -> NDArray[Any] | None: ...
    def splits(self) -> list[_Integers]: ...
    def names(self, of: str | None) -> list[int | str]: ...
    def partition(self, settings: Sequence[str], cache: _Path | None) -> _Integers: ...
    def walks(self, starts: _Integers | None, settings: Sequence[str]) -> _Integers: ...

@final
class Loader:
    def __new__(
        cls, source: _Path | None, data: Dataset | None, settings: Sequence[str]
    ) -> Self: ...
    @property
    def steps(self) -> int: ...
    @property
    def position(self) -> tuple[int, int]: ...
    def seek(self, epoch: int, step: int) -> None: ...
    def state(self) -> str: ...
    def restore(self, state: str) -> None: ...
    def take(self) -> dict[str, NDArray[Any]]: ...
