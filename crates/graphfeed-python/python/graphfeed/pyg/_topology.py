"""The node types, edges, times and weights of a `Data` or `HeteroData`."""

import warnings
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData
from torch_geometric.typing import EdgeType

from .. import _graphfeed
from .._checks import whole
from ._lazy import Lazy
from ._tensors import ends_of, times_of, weights_of


class NodeSet(NamedTuple):
    name: str
    count: int  # type: ignore[assignment]
    times: Any


class Relation(NamedTuple):
    name: str
    label: str
    ends: tuple[int, int]
    edges: Any
    times: Any
    weights: Any


class Topology:
    """A plain graph has the one node type `None`, and the one edge type `None`."""

    def __init__(self, data: Any, time_attr: str | None, weight_attr: str | None) -> None:
        if not isinstance(data, Data | HeteroData):
            raise TypeError(
                f"'data' must be a Data or a HeteroData, not a {type(data).__name__}: "
                "feature and graph stores are not supported"
            )
        self.is_hetero = isinstance(data, HeteroData)
        self.node_types: list[Any] = list(data.node_types) if self.is_hetero else [None]
        self.edge_types: list[Any] = list(data.edge_types) if self.is_hetero else [None]
        self.time_attr, self.weight_attr = time_attr, weight_attr
        self.has_node_times = time_attr is not None and _is_node_time(data, time_attr)
        if weight_attr is not None and not any(weight_attr in s for s in data.edge_stores):
            raise ValueError(f"'weight_attr' is '{weight_attr}', but no edges have that attribute")
        self.node_sets = list(map(self._node_set, self.node_types, data.node_stores))
        self.relations = list(map(self._relation, self.edge_types, data.edge_stores))
        kinds = [relation.edges.dtype for relation in self.relations]
        fits = all(nodes.count < 2**31 for nodes in self.node_sets)
        self.is_narrow = kinds[:1] == [torch.int32] and fits
        self._graph = Lazy[_graphfeed.Graph]()

    def graph(self) -> _graphfeed.Graph:
        return self._graph.get(self._build)

    def type_index(self, node_type: str | None) -> int:
        if node_type not in self.node_types:
            raise ValueError(f"there is no node type {node_type!r}; known: {self.node_types}")
        return self.node_types.index(node_type)

    def ends(self, edge_type: EdgeType | None) -> tuple[int, int]:
        source, _, destination = edge_type or (None, None, None)
        return self.type_index(source), self.type_index(destination)

    def reverses(self) -> list[tuple[int, bool] | None]:
        """For each relation, the one that holds its reverse edges, and whether it copies that."""
        if not self.is_hetero:
            return [(0, False)]
        places = {edge_type: index for index, edge_type in enumerate(self.edge_types)}
        found: list[tuple[int, bool] | None] = [None] * len(places)
        for (source, name, destination), index in places.items():
            if name.startswith("rev_"):
                continue
            opposites = [at for other, at in places.items() if other[::2] == (destination, source)]
            if (named := places.get((destination, f"rev_{name}", source))) is not None:
                found[index], found[named] = (named, False), (index, True)
            elif source == destination:
                found[index] = (index, False)
            elif len(opposites) == 1:
                found[index] = (opposites[0], False)
            else:
                edge_type = self.edge_types[index]
                warnings.warn(
                    f"{edge_type} has no reverse type, so it stays directed", stacklevel=2
                )
        return found

    def _node_set(self, node_type: str | None, store: Any) -> NodeSet:
        name, count = node_type or "node", store.num_nodes
        if count is None:
            raise ValueError(f"the number of nodes of type '{name}' is unknown: set 'num_nodes'")
        times = store.get(self.time_attr) if self.has_node_times else None
        return NodeSet(name, whole("num_nodes", count), times)

    def _relation(self, edge_type: EdgeType | None, store: Any) -> Relation:
        label = "edge_index" if edge_type is None else f"the edge_index of {edge_type}"
        if "adj" in store or "adj_t" in store:
            raise TypeError("'adj' and 'adj_t' are not supported: give the data an 'edge_index'")
        edges = store.get("edge_index", torch.empty((2, 0), dtype=torch.int64))
        if not isinstance(edges, Tensor):
            raise TypeError(f"{label} must be a tensor, not a {type(edges).__name__}")
        times = None if self.has_node_times else store.get(self.time_attr)
        weights = store.get(self.weight_attr)
        return Relation(_name(edge_type), label, self.ends(edge_type), edges, times, weights)

    def _build(self) -> _graphfeed.Graph:
        def times(values: Any, count: int) -> Any:
            return None if values is None else times_of(str(self.time_attr), values, count)

        def as_arrays(relation: Relation) -> Relation:
            edges, weights = ends_of(relation.label, relation.edges), relation.weights
            count = len(edges[0])
            if weights is not None:
                weights = weights_of(str(self.weight_attr), weights, count)
            return relation._replace(
                edges=edges, times=times(relation.times, count), weights=weights
            )

        nodes = [nodes._replace(times=times(nodes.times, nodes.count)) for nodes in self.node_sets]
        return _graphfeed.Graph(nodes, list(map(as_arrays, self.relations)))


def _name(edge_type: EdgeType | None) -> str:
    """Unique, and for a reverse relation `rev_` and the forward one's name."""
    source, name, destination = edge_type or ("node", "edge", "node")
    if name.startswith("rev_"):
        return "rev_" + _name((destination, name.removeprefix("rev_"), source))
    return repr((source, name, destination))


def _is_node_time(data: Any, key: str) -> bool:
    if isinstance(data, HeteroData):
        on_nodes = any(key in store for store in data.node_stores)
        on_edges = any(key in store for store in data.edge_stores)
    else:
        on_nodes = key in data and data.is_node_attr(key)
        on_edges = key in data and data.is_edge_attr(key)
    if on_nodes == on_edges:
        holders = "both nodes and edges have" if on_nodes else "neither nodes nor edges have"
        raise ValueError(f"'time_attr' is '{key}', but {holders} that attribute")
    return on_nodes
