"""Puts a native batch's arrays into a shallow copy of the data."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import torch
from torch_geometric.sampler import HeteroSamplerOutput, SamplerOutput

from .. import _graphfeed
from ._columns import Columns
from ._topology import Topology

if TYPE_CHECKING:
    from .._graphfeed import _Batch


def node_attributes(data: Any, store: Any) -> Iterator[tuple[str, Any, int]]:
    for key, value in store.items():
        if key not in ("num_nodes", "edge_index") and store.is_node_attr(key):
            yield key, value, data.__cat_dim__(key, value, store)


def edge_attributes(data: Any, store: Any) -> Iterator[tuple[str, Any, int]]:
    for key, value in store.items():
        if key != "edge_index" and store.is_edge_attr(key):
            yield key, value, data.__cat_dim__(key, value, store)


class Subgraphs:
    """The batches of a plain graph that gain no ids, as those of clusters and GraphSAINT."""

    def __init__(
        self, data: Any, nodes: Columns, edges: Columns, workspace: _graphfeed.Workspace
    ) -> None:
        self._data, self._nodes, self.edges = copy.copy(data), nodes, edges
        self.gatherer = _graphfeed.Gatherer(workspace, [nodes.native], [edges.native], False)

    def assemble(self, batch: _Batch) -> Any:
        [(ids, _, _, node_columns)], [(ends, edge_ids, _, edge_columns)], _ = batch
        out = copy.copy(self._data)
        [store] = out.stores
        self._nodes.fill(store, node_columns, torch.from_numpy(ids))
        self.edges.fill(store, edge_columns, torch.from_numpy(edge_ids))
        store["edge_index"] = torch.from_numpy(ends)
        if "num_nodes" in store:
            store["num_nodes"] = len(ids)
        return out


class Neighborhoods:
    """The batches of a neighbour sampler, for the attributes that the data has now."""

    def __init__(
        self,
        data: Any,
        topology: Topology,
        has_hops: bool,
        has_edge_ids: list[bool],
        workspace: _graphfeed.Workspace,
    ) -> None:
        self._data = data = copy.copy(data)
        self._has_hops, self._has_edge_ids = has_hops, has_edge_ids
        self._is_hetero = topology.is_hetero
        types = (
            (data.node_types, data.edge_types) if hasattr(data, "node_types") else ([None], [None])
        )
        if types != (topology.node_types, topology.edge_types):
            raise ValueError(
                "the data's node or edge types are not those that the sampler was made for"
            )
        self._nodes = [
            Columns(node_attributes(data, store), nodes.count)
            for store, nodes in zip(data.node_stores, topology.node_sets, strict=True)
        ]
        self._edges = []
        for store, relation, has_ids in zip(
            data.edge_stores, topology.relations, has_edge_ids, strict=True
        ):
            attributes = list(edge_attributes(data, store))
            self._edges.append(Columns(attributes if has_ids else [], relation.edges.shape[1]))
            for key, _, _ in [] if has_ids else attributes:
                del store[key]
        node_columns, edge_columns = ([c.native for c in of] for of in (self._nodes, self._edges))
        self.gatherer = _graphfeed.Gatherer(
            workspace, node_columns, edge_columns, topology.is_narrow
        )

    def assemble(self, batch: _Batch) -> Any:
        out, has_hops = copy.copy(self._data), self._has_hops
        for store, columns, nodes in zip(out.node_stores, self._nodes, batch[0], strict=True):
            ids, trees, per_hop, gathered = nodes
            index = torch.from_numpy(ids)
            columns.fill(store, gathered, index)
            if "num_nodes" in store:
                store["num_nodes"] = len(ids)
            if "n_id" not in store:
                store["n_id"] = index
            if trees is not None:
                store["batch"] = torch.from_numpy(trees)
            elif not self._is_hetero:
                store["batch"] = None
            store["num_sampled_nodes"] = per_hop if has_hops else None
        for store, columns, has_ids, edges in zip(
            out.edge_stores, self._edges, self._has_edge_ids, batch[1], strict=True
        ):
            ends, edge_ids, per_hop, gathered = edges
            index = torch.from_numpy(edge_ids)
            columns.fill(store, gathered, index)
            if "edge_index" in store:
                store["edge_index"] = torch.from_numpy(ends).to(store["edge_index"].device)
            if has_ids and "e_id" not in store:
                store["e_id"] = index
            store["num_sampled_edges"] = per_hop if has_hops else None
        return out


class Outputs:
    """The same batches without attributes, in the form that PyG's samplers return."""

    def __init__(
        self,
        topology: Topology,
        has_hops: bool,
        has_edge_ids: list[bool],
        workspace: _graphfeed.Workspace,
    ) -> None:
        self._topology, self._has_hops, self._has_edge_ids = topology, has_hops, has_edge_ids
        nodes, edges = [()] * len(topology.node_types), [()] * len(topology.edge_types)
        self.gatherer = _graphfeed.Gatherer(workspace, nodes, edges, topology.is_narrow)

    def assemble(self, batch: _Batch) -> SamplerOutput | HeteroSamplerOutput:
        names = ["node", "batch", "row", "col", "edge", "num_sampled_nodes", "num_sampled_edges"]
        fields: dict[str, dict[Any, Any]] = {name: {} for name in names}
        for of, (ids, trees, per_hop, _) in zip(self._topology.node_types, batch[0], strict=True):
            fields["node"][of], fields["num_sampled_nodes"][of] = torch.from_numpy(ids), per_hop
            if trees is not None:
                fields["batch"][of] = torch.from_numpy(trees)
        for of, has_ids, (ends, edge_ids, per_hop, _) in zip(
            self._topology.edge_types, self._has_edge_ids, batch[1], strict=True
        ):
            fields["row"][of], fields["col"][of] = map(torch.from_numpy, ends)
            fields["edge"][of] = torch.from_numpy(edge_ids) if has_ids else None
            fields["num_sampled_edges"][of] = per_hop
        if not fields["batch"]:
            del fields["batch"]
        if not self._has_hops:
            del fields["num_sampled_nodes"], fields["num_sampled_edges"]
        if self._topology.is_hetero:
            return HeteroSamplerOutput(**fields)
        return SamplerOutput(**{name: by_type[None] for name, by_type in fields.items()})
