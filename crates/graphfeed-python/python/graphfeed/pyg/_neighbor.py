"""The loaders that sample neighbourhoods of nodes and of links."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData
from torch_geometric.loader import LinkLoader, NodeLoader
from torch_geometric.sampler import NegativeSampling
from torch_geometric.sampler.base import SubgraphType

from .. import _graphfeed
from .._checks import Integers, integers
from ._base import ThreadedLoader
from ._epoch import Recipe
from ._sampler import Fanouts, NeighborSampler, Prepared
from ._seeds import LinkSeeds, NodeSeeds
from ._tensors import check_length, to_numpy
from ._topology import Topology

Transform = Callable[[Any], Any]


class _NeighborhoodLoader(ThreadedLoader):
    # PyG's `NodeLoader` and `LinkLoader` provide these.
    data: Any
    input_data: Any
    transform: Transform | None
    transform_sampler_output: Transform | None
    filter_fn: Transform

    def _source(self) -> tuple[Prepared, NodeSeeds | LinkSeeds]:
        raise NotImplementedError

    def _recipe(self, workspace: _graphfeed.Workspace) -> Recipe:
        prepared, seeds = self._source()
        if self.transform_sampler_output is not None:
            # The function may change the ids, so PyG slices the attributes after it.
            def filtered(index: Integers, batch: Any) -> Any:
                output = prepared.outputs.assemble(batch)
                output.metadata = seeds.metadata(index, batch[2])
                return self.filter_fn(output)

            return Recipe(seeds.draw, prepared.outputs.gatherer, filtered)
        neighborhoods = prepared.neighborhoods(self.data, workspace)

        def finish(index: Integers, batch: Any) -> Any:
            out = neighborhoods.assemble(batch)
            seeds.label(out, seeds.metadata(index, batch[2]))
            return out if self.transform is None else self.transform(out)

        return Recipe(seeds.draw, neighborhoods.gatherer, finish)

    def _identity(self) -> list[Any]:
        prepared, seeds = self._source()
        graph = prepared.topology.graph().fingerprint()
        return [graph, prepared.options, self.input_data.input_type, *seeds.contents()]


class NeighborLoader(_NeighborhoodLoader, NodeLoader):
    """A drop-in for `torch_geometric.loader.NeighborLoader`, with its arguments and batches."""

    def __init__(
        self,
        data: Data | HeteroData,
        num_neighbors: Fanouts,
        input_nodes: Any = None,
        input_time: Tensor | None = None,
        replace: bool = False,
        subgraph_type: SubgraphType | str = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        weight_attr: str | None = None,
        transform: Transform | None = None,
        transform_sampler_output: Transform | None = None,
        is_sorted: bool = False,
        filter_per_worker: bool | None = None,
        neighbor_sampler: NeighborSampler | None = None,
        directed: bool = True,
        **kwargs: Any,
    ) -> None:
        if input_time is not None and time_attr is None:
            raise ValueError("'input_time' is set, but 'time_attr' is not set")
        settings = (subgraph_type, replace, disjoint, temporal_strategy, time_attr, weight_attr)
        sampler = _sampler(
            neighbor_sampler, kwargs, data, num_neighbors, *settings, directed=directed
        )
        super().__init__(
            data,
            sampler,
            _input_nodes(sampler.prepared().topology, input_nodes),
            _tensor("input_time", input_time),
            transform,
            transform_sampler_output,
            filter_per_worker,
            **kwargs,
        )
        self.input_nodes = input_nodes
        self._source()[1].check()

    def _source(self) -> tuple[Prepared, NodeSeeds]:
        prepared = self.node_sampler.prepared()
        return prepared, prepared.node_seeds(self.input_data)


class LinkNeighborLoader(_NeighborhoodLoader, LinkLoader):
    """A drop-in for `torch_geometric.loader.LinkNeighborLoader`, with two more arguments.

    `hide_targets` keeps a batch's links, their reverses and their mirrors out of its edges.
    `check_negatives` draws only pairs that are no edges, each from the source of a link.
    """

    def __init__(
        self,
        data: Data | HeteroData,
        num_neighbors: Fanouts,
        edge_label_index: Any = None,
        edge_label: Tensor | None = None,
        edge_label_time: Tensor | None = None,
        replace: bool = False,
        subgraph_type: SubgraphType | str = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        neg_sampling: NegativeSampling | dict[str, Any] | str | None = None,
        neg_sampling_ratio: float | None = None,
        time_attr: str | None = None,
        weight_attr: str | None = None,
        transform: Transform | None = None,
        transform_sampler_output: Transform | None = None,
        is_sorted: bool = False,
        filter_per_worker: bool | None = None,
        neighbor_sampler: NeighborSampler | None = None,
        directed: bool = True,
        *,
        hide_targets: bool = False,
        check_negatives: bool = False,
        **kwargs: Any,
    ) -> None:
        if edge_label_time is None and time_attr is not None:
            raise ValueError("'time_attr' is set, but 'edge_label_time' is not set")
        if edge_label_time is not None and time_attr is None:
            raise ValueError("'edge_label_time' is set, but 'time_attr' is not set")
        settings = (subgraph_type, replace, disjoint, temporal_strategy, time_attr, weight_attr)
        sampler = _sampler(
            neighbor_sampler, kwargs, data, num_neighbors, *settings, directed=directed
        )
        super().__init__(
            data,
            sampler,
            _input_links(data, sampler.prepared().topology, edge_label_index),
            _tensor("edge_label", edge_label),
            _tensor("edge_label_time", edge_label_time),
            neg_sampling,
            neg_sampling_ratio,
            transform,
            transform_sampler_output,
            filter_per_worker,
            **kwargs,
        )
        self.edge_label_index = edge_label_index
        self.hide_targets, self.check_negatives = hide_targets, check_negatives
        self._source()[1].check()

    def _source(self) -> tuple[Prepared, LinkSeeds]:
        prepared, safety = self.link_sampler.prepared(), (self.hide_targets, self.check_negatives)
        return prepared, prepared.link_seeds(self.input_data, self.neg_sampling, *safety)

    def _identity(self) -> list[Any]:
        negatives = vars(self.neg_sampling).values() if self.neg_sampling else ()
        return [*super()._identity(), *negatives, self.hide_targets, self.check_negatives]


def _sampler(given: Any, others: dict[str, Any], *args: Any, **kwargs: Any) -> NeighborSampler:
    if others.get("custom_cls") is not None:
        raise ValueError("'custom_cls' is not supported, as feature and graph stores are not")
    if given is None:
        return NeighborSampler(*args, **kwargs)
    if not isinstance(given, NeighborSampler):
        raise TypeError("'neighbor_sampler' must be a graphfeed.pyg.NeighborSampler")
    return given


def _tensor(name: str, values: Any) -> Tensor | None:
    if not isinstance(values, Tensor | None):
        raise TypeError(f"'{name}' must be a tensor, not a {type(values).__name__}")
    return values


def _input_nodes(topology: Topology, given: Any) -> Any:
    """Checks the forms that PyG only asserts, and makes a tensor of the nodes."""
    node_type, nodes = None, given
    if topology.is_hetero:
        pair = (given, None) if isinstance(given, str) else given
        if not isinstance(pair, list | tuple) or len(pair) != 2 or not isinstance(pair[0], str):
            raise ValueError(
                "for a HeteroData, 'input_nodes' must be a node type, or one with nodes"
            )
        node_type, nodes = pair
    count = topology.node_sets[topology.type_index(node_type)].count
    if nodes is not None:
        array = to_numpy("input_nodes", nodes)
        if array.dtype == np.bool_ and array.ndim == 1:
            check_length("input_nodes", array, count)
        else:
            array = integers("input_nodes", array)
        nodes = torch.from_numpy(array.copy())
    return (node_type, nodes) if topology.is_hetero else nodes


def _input_links(data: Any, topology: Topology, given: Any) -> Any:
    """Checks the forms that PyG only asserts, and finds the links that a type stands for."""
    edge_type, links = None, given
    if topology.is_hetero:
        if not isinstance(given, list | tuple) or len(given) not in (2, 3):
            raise ValueError(
                "for a HeteroData, 'edge_label_index' must be an edge type, or one with links"
            )
        named, links = (given, None) if isinstance(given[0], str) else given
        edge_type = data._to_canonical(*named)
        if len(edge_type) != 3 or (links is None and edge_type not in topology.edge_types):
            raise ValueError(f"{named} names no one edge type; known: {topology.edge_types}")
        topology.ends(edge_type)
    if links is None:
        links = topology.relations[topology.edge_types.index(edge_type)].edges
    if not isinstance(links, Tensor):
        raise TypeError(f"'edge_label_index' must be a tensor, not a {type(links).__name__}")
    if links.dim() != 2 or links.shape[0] != 2:
        raise ValueError(f"'edge_label_index' must have the shape [2, E], not {list(links.shape)}")
    links = links.as_tensor() if hasattr(links, "as_tensor") else links
    return (edge_type, links) if topology.is_hetero else links
