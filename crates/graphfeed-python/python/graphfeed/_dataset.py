"""A graph with its features, labels and splits; and its partitions and walks."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _graphfeed
from ._checks import Integers, edge_ends, floats, integers, whole
from ._settings import flatten

Path = str | PathLike[str]


class Dataset:
    """A graph with its features, labels and splits. It copies its arrays, and never changes.

    `edge_index` is `[2, E]`: sources, then destinations. `y` holds a class for each node, with -1
    for none, or a row of 0 and 1. Each split is a list of nodes or a mask.
    """

    def __init__(
        self,
        edge_index: ArrayLike,
        x: ArrayLike | None = None,
        y: ArrayLike | None = None,
        *,
        train: ArrayLike = (),
        val: ArrayLike = (),
        test: ArrayLike = (),
        num_nodes: int | None = None,
    ) -> None:
        ends = edge_ends("edge_index", edge_index)
        features = None if x is None else _matrix("x", x)
        if num_nodes is None:
            lengths = [
                np.shape(given)[0] for given in (x, y) if given is not None and np.ndim(given)
            ]
            num_nodes = lengths[0] if lengths else max(int(end.max(initial=-1)) for end in ends) + 1
        nodes = whole("num_nodes", num_nodes)
        splits = {"train": train, "val": val, "test": test}
        members = [_members(name, split, nodes) for name, split in splits.items()]
        self._native = _graphfeed.Dataset(ends, nodes, features, _labels(y), members)

    @property
    def node_types(self) -> dict[str, int]:
        """Each node type's count. A plain graph's only type is `"node"`."""
        return dict(self._native.node_types())

    @property
    def relations(self) -> dict[tuple[str, str, str], int]:
        """The number of edges for each source type, relation name and destination type."""
        return {relation[:3]: relation[3] for relation in self._native.relations()}

    @property
    def num_nodes(self) -> int:
        return sum(self.node_types.values())

    @property
    def num_edges(self) -> int:
        return sum(self.relations.values())

    def edge_index(self, relation: str | None = None) -> Integers:
        """A relation's `[2, E]` edges, sorted by destination. A plain graph needs no name."""
        return self._native.edge_index(relation).reshape(2, -1)

    def features(self, node_type: str | None = None) -> NDArray[np.float32] | None:
        """The features as they were read. The default type is the one that has the labels."""
        return self._native.features(node_type)

    def labels(self) -> NDArray[Any] | None:
        """Each node's class, with -1 for none; or its row of flags or numbers, with NaN."""
        return self._native.labels()

    def splits(self) -> dict[str, Integers]:
        """The nodes of `"train"`, `"val"` and `"test"`."""
        return dict(zip(("train", "val", "test"), self._native.splits(), strict=True))

    def names(self, node_type: str | None = None) -> list[int | str]:
        """What the files call each node."""
        return self._native.names(node_type)

    def __repr__(self) -> str:
        return f"Dataset(num_nodes={self.num_nodes}, num_edges={self.num_edges})"


def load(source: Path | None = None, *, task: str | None = None, **keys: Any) -> Dataset:
    """Reads a file, a folder, a store or a config's data. `keys` are those of `[dataset]`.

    `task` is `train.task`, which says whether the labels are classes or numbers.
    """
    dataset = Dataset.__new__(Dataset)
    dataset._native = _graphfeed.Dataset.load(
        source, list(flatten({"dataset": keys, "train.task": task}))
    )
    return dataset


def partition(
    graph: Dataset | ArrayLike,
    parts: int | None = None,
    *,
    method: Literal["auto", "fast", "metis"] = "auto",
    weighted: bool = True,
    balance_train: bool = False,
    balance_edges: bool = False,
    seed: int = 0,
    cache: Path | None = None,
) -> Integers:
    """Each node's part, for a data set or an `edge_index`. By default, a part has 160 nodes.

    With `cache`, the result is kept in that folder under a hash of the graph and the settings.
    """
    keys = {"parts": parts, "method": method, "weighted": weighted}
    keys |= {"balance_train": balance_train, "balance_edges": balance_edges}
    return _native(graph).partition(list(flatten({"seed": seed, "partition": keys})), cache)


def walks(
    graph: Dataset | ArrayLike,
    starts: ArrayLike | None = None,
    *,
    length: int = 80,
    per_node: int = 1,
    p: float = 1.0,
    q: float = 1.0,
    weighted: bool = False,
    metapath: Sequence[str] = (),
    seed: int = 0,
) -> Integers:
    """Random walks along out-edges: rows of `length + 1` nodes, with -1 after a dead end.

    `p` and `q` are node2vec's. By default, every node is a start.
    """
    keys = {"length": length, "per_node": per_node, "p": p, "q": q}
    settings = {"seed": seed, "walk": {**keys, "weighted": weighted, "metapath": metapath}}
    first = None if starts is None else integers("starts", starts)
    return _native(graph).walks(first, list(flatten(settings)))


def _native(graph: Dataset | ArrayLike) -> _graphfeed.Dataset:
    return (graph if isinstance(graph, Dataset) else Dataset(graph))._native


def _matrix(name: str, values: ArrayLike) -> tuple[NDArray[np.float32], int]:
    array = floats(name, values)
    if array.ndim != 2 or array.shape[1] == 0:
        raise ValueError(
            f"'{name}' must be a matrix with columns, not of shape {list(array.shape)}"
        )
    return array.reshape(-1), array.shape[1]


def _labels(y: ArrayLike | None) -> Integers | tuple[NDArray[np.float32], int] | None:
    if y is None:
        return None
    array = np.asarray(y)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    return _matrix("y", array) if array.ndim == 2 else integers("y", array)


def _members(name: str, split: ArrayLike, nodes: int) -> Integers:
    array = np.asarray(split)
    if array.dtype != np.bool_:
        return integers(name, array)
    if array.shape != (nodes,):
        raise ValueError(f"the mask '{name}' has the shape {list(array.shape)}, not [{nodes}]")
    return integers(name, np.flatnonzero(array))
