"""The nodes or links that batches start from, and the fields that describe them."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_geometric.sampler import EdgeSamplerInput, NegativeSampling, NodeSamplerInput

from .. import _graphfeed
from .._checks import Integers, integers
from ._tensors import check_ids, check_length, times_of, to_numpy, weights_of
from ._topology import Topology

Place = tuple[int, int]


class NodeSeeds:
    def __init__(
        self, topology: Topology, sampler: _graphfeed.NeighborSampler, inputs: NodeSamplerInput
    ) -> None:
        self._topology, self._sampler, self._inputs = topology, sampler, inputs
        self._type = topology.type_index(inputs.input_type)

    def check(self) -> None:
        inputs, topology = self._inputs, self._topology
        nodes = topology.node_sets[self._type]
        check_ids("input_nodes", _integers("input_nodes", inputs.node), nodes.count)
        _check_extras(inputs, len(inputs.node), "input_time")
        if inputs.time is None and topology.time_attr is not None and nodes.times is None:
            raise ValueError(
                f"the seeds have no '{topology.time_attr}' of their own, so 'input_time' is needed"
            )

    def contents(self) -> list[Tensor | None]:
        return [self._inputs.node, self._inputs.time]

    def draw(self, index: Integers, place: Place) -> _graphfeed.Draw:
        nodes, times = self._inputs.node, self._inputs.time
        chosen = None if times is None else _chosen(times, index)
        return self._sampler.draw(place, self._type, _chosen(nodes, index), chosen)

    def metadata(self, index: Integers, link_rows: Integers) -> tuple[Any, ...]:
        """As PyG's `NodeLoader` expects it of a sampler."""
        return _input_id(self._inputs, index), _rows(self._inputs.time, index)

    def label(self, batch: Any, metadata: tuple[Any, ...]) -> None:
        store = batch.node_stores[self._type]
        store["input_id"], store["seed_time"] = metadata
        store["batch_size"] = metadata[0].shape[0]


class LinkOptions(NamedTuple):
    ends: tuple[int, int]
    relation: int | None
    amount: float
    triplets: bool
    weights: list[Any]
    hide_targets: bool
    check_negatives: bool

    @classmethod
    def of(
        cls,
        topology: Topology,
        edge_type: Any,
        negatives: NegativeSampling | None,
        hide_targets: bool = False,
        check_negatives: bool = False,
    ) -> "LinkOptions":
        ends, known = topology.ends(edge_type), topology.edge_types
        relation = known.index(edge_type) if edge_type in known else None
        safety = (bool(hide_targets), bool(check_negatives))
        if negatives is None:
            return cls(ends, relation, 0, False, [None, None], *safety)
        given = {"src_weight": negatives.src_weight, "dst_weight": negatives.dst_weight}
        weights = [
            None if values is None else weights_of(name, values, topology.node_sets[of].count)
            for (name, values), of in zip(given.items(), ends, strict=True)
        ]
        return cls(ends, relation, negatives.amount, negatives.is_triplet(), weights, *safety)


class LinkSeeds:
    def __init__(
        self,
        topology: Topology,
        sampler: _graphfeed.LinkSampler,
        inputs: EdgeSamplerInput,
        negatives: NegativeSampling | None,
    ) -> None:
        self._topology, self._sampler, self._inputs = topology, sampler, inputs
        self._ends, self._negatives = topology.ends(inputs.input_type), negatives
        self._is_triplet = negatives is not None and negatives.is_triplet()

    def check(self) -> None:
        inputs = self._inputs
        for ids, of in zip((inputs.row, inputs.col), self._ends, strict=True):
            count = self._topology.node_sets[of].count
            check_ids("edge_label_index", _integers("edge_label_index", ids), count)
        _check_extras(inputs, len(inputs.row), "edge_label_time")
        if inputs.label is not None:
            check_length("edge_label", inputs.label, len(inputs.row))

    def contents(self) -> list[Tensor | None]:
        return [self._inputs.row, self._inputs.col, self._inputs.time]

    def draw(self, index: Integers, place: Place) -> _graphfeed.Draw:
        inputs = self._inputs
        times = None if inputs.time is None else _chosen(inputs.time, index)
        return self._sampler.draw(
            place, _chosen(inputs.row, index), _chosen(inputs.col, index), times
        )

    def metadata(self, index: Integers, link_rows: Integers) -> tuple[Any, ...]:
        """As PyG's `LinkLoader` expects it of a sampler."""
        inputs, links = self._inputs, index.shape[0]
        input_id, times = _input_id(inputs, index), _rows(inputs.time, index)
        if self._negatives is not None and self._is_triplet:
            sources, positives, negatives = np.split(link_rows, [links, 2 * links])
            if self._negatives.amount > 1:
                negatives = negatives.reshape(int(self._negatives.amount), links).T.copy()
            return input_id, *map(torch.from_numpy, (sources, positives, negatives)), times
        pairs, labels = len(link_rows) // 2, _rows(inputs.label, index)
        if self._negatives is not None:
            labels = torch.ones(links, device="cpu") if labels is None else labels
            labels = torch.cat([labels, labels.new_zeros(pairs - links, *labels.shape[1:])])
            if times is not None:
                times = times.repeat(1 + math.ceil(self._negatives.amount))[:pairs]
        return input_id, torch.from_numpy(link_rows.reshape(2, pairs)), labels, times

    def label(self, batch: Any, metadata: tuple[Any, ...]) -> None:
        edge_type = self._inputs.input_type
        store = batch.stores[0] if edge_type is None else batch.get_edge_store(*edge_type)
        store["input_id"], *rest = metadata
        if not self._is_triplet:
            store["edge_label_index"], store["edge_label"], store["edge_label_time"] = rest
            return
        source, destination = (batch.node_stores[of] for of in self._ends)
        source["src_index"], destination["dst_pos_index"], destination["dst_neg_index"] = rest[:3]
        source["seed_time"] = destination["seed_time"] = rest[3]
        store["edge_label_index"] = store["edge_label_time"] = None


def _integers(name: str, values: Tensor) -> Integers:
    return integers(name, to_numpy(name, values))


def _check_extras(inputs: Any, count: int, time_name: str) -> None:
    if inputs.time is not None:
        times_of(time_name, inputs.time, count)
    if inputs.input_id is not None:
        check_length("input_id", inputs.input_id, count)


def _chosen(values: Tensor, index: Integers) -> Integers:
    return values.index_select(0, torch.from_numpy(index)).numpy().astype(np.int64, copy=False)


def _rows(values: Tensor | None, index: Integers) -> Tensor | None:
    return None if values is None else values.index_select(0, torch.from_numpy(index))


def _input_id(inputs: Any, index: Integers) -> Tensor:
    positions = torch.from_numpy(index.copy())
    return positions if inputs.input_id is None else inputs.input_id.index_select(0, positions)
