"""The neighbour sampler, for our loaders and for PyG's `NodeLoader` and `LinkLoader`."""

import warnings
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from torch_geometric.data import Data, HeteroData
from torch_geometric.sampler import (
    BaseSampler,
    EdgeSamplerInput,
    HeteroSamplerOutput,
    NegativeSampling,
    NodeSamplerInput,
    NumNeighbors,
    SamplerOutput,
)
from torch_geometric.sampler.base import SubgraphType
from torch_geometric.typing import EdgeType

from .. import _graphfeed
from .._checks import whole
from ._assembly import Neighborhoods, Outputs
from ._lazy import Lazy
from ._seeds import LinkOptions, LinkSeeds, NodeSeeds
from ._tensors import new_key
from ._topology import Topology

Fanouts: TypeAlias = NumNeighbors | list[int] | dict[EdgeType, list[int]]

_SETTINGS = {"num_neighbors", "subgraph_type", "replace", "disjoint", "temporal_strategy"}
_MOST_NEIGHBORS = 2**31 - 1


class Options(NamedTuple):
    fanouts: list[list[int]]
    replace: bool
    most_recent: bool
    disjoint: bool
    induced: bool
    reverses: list[tuple[int, bool] | None] | None


class Prepared:
    """What one choice of settings needs for sampling."""

    def __init__(self, topology: Topology, options: Options) -> None:
        self.topology, self.options = topology, options
        self.native = _graphfeed.NeighborSampler(topology.graph(), options)
        self._has_hops = not options.induced and options.reverses is None
        # A typed relation that gains reverse edges loses its ids, as in PyG.
        merged = options.reverses if topology.is_hetero else None
        self._has_edge_ids = [of is None for of in merged or [None] * len(topology.edge_types)]
        self.outputs = Outputs(topology, self._has_hops, self._has_edge_ids, _graphfeed.Workspace())
        self._links: tuple[Any, Any, _graphfeed.LinkSampler] | None = None

    def neighborhoods(self, data: Any, workspace: _graphfeed.Workspace) -> Neighborhoods:
        return Neighborhoods(data, self.topology, self._has_hops, self._has_edge_ids, workspace)

    def node_seeds(self, inputs: NodeSamplerInput) -> NodeSeeds:
        return NodeSeeds(self.topology, self.native, inputs)

    def link_seeds(
        self, inputs: EdgeSamplerInput, negatives: NegativeSampling | None, *safety: bool
    ) -> LinkSeeds:
        """The last call's tables are kept, since the next one nearly always asks for the same."""
        asked, links = (inputs.input_type, safety), self._links
        if links is None or links[0] != asked or links[1] is not negatives:
            options = LinkOptions.of(self.topology, inputs.input_type, negatives, *safety)
            self._links = links = (asked, negatives, _graphfeed.LinkSampler(self.native, options))
        return LinkSeeds(self.topology, links[2], inputs, negatives)


class NeighborSampler(BaseSampler):
    """A drop-in for `torch_geometric.sampler.NeighborSampler`. It survives forking and pickling.

    `is_sorted` and `share_memory` are hints that it does not need.
    """

    def __init__(
        self,
        data: Data | HeteroData,
        num_neighbors: Fanouts,
        subgraph_type: SubgraphType | str = "directional",
        replace: bool = False,
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        weight_attr: str | None = None,
        is_sorted: bool = False,
        share_memory: bool = False,
        directed: bool = True,
        sample_direction: str = "forward",
    ) -> None:
        if sample_direction != "forward":
            raise ValueError(f"'sample_direction' must be 'forward', not {sample_direction!r}")
        if not directed:
            warnings.warn("'directed' is deprecated: use subgraph_type='induced'", stacklevel=2)
        self._topology = Topology(data, time_attr, weight_attr)
        self._prepared = Lazy[Prepared]()
        self.num_neighbors = num_neighbors
        self.subgraph_type = subgraph_type if directed else SubgraphType.induced
        self.replace = replace
        self.disjoint = disjoint
        self.temporal_strategy = temporal_strategy
        self.prepared()

    def __setattr__(self, name: str, value: Any) -> None:
        """A setting may change later, as Lightning's data modules do on a copy for evaluation."""
        if name == "num_neighbors" and not isinstance(value, NumNeighbors):
            value = NumNeighbors(value)
        elif name == "subgraph_type":
            value = SubgraphType(value)
        elif name == "disjoint":
            value = value or self.is_temporal
        if name in _SETTINGS:
            super().__setattr__("_prepared", Lazy())
        super().__setattr__(name, value)

    @property
    def time_attr(self) -> str | None:
        return self._topology.time_attr

    @property
    def weight_attr(self) -> str | None:
        return self._topology.weight_attr

    @property
    def is_hetero(self) -> bool:
        return self._topology.is_hetero

    @property
    def is_temporal(self) -> bool:
        return self.time_attr is not None

    def prepared(self) -> Prepared:
        return self._prepared.get(lambda: Prepared(self._topology, self._options()))

    def sample_from_nodes(self, inputs: NodeSamplerInput) -> SamplerOutput | HeteroSamplerOutput:
        return self._sample(self.prepared().node_seeds(inputs), len(inputs.node))

    def sample_from_edges(
        self, inputs: EdgeSamplerInput, neg_sampling: NegativeSampling | None = None
    ) -> SamplerOutput | HeteroSamplerOutput:
        return self._sample(self.prepared().link_seeds(inputs, neg_sampling), len(inputs.row))

    def _sample(self, seeds: NodeSeeds | LinkSeeds, count: int) -> Any:
        seeds.check()
        index, outputs = np.arange(count, dtype=np.int64), self.prepared().outputs
        batch = outputs.gatherer.make(seeds.draw(index, (new_key(), 0)))
        output = outputs.assemble(batch)
        output.metadata = seeds.metadata(index, batch[2])
        return output

    def _options(self) -> Options:
        if self.temporal_strategy not in ("uniform", "last"):
            given = self.temporal_strategy
            raise ValueError(f"'temporal_strategy' must be 'uniform' or 'last', not {given!r}")
        both_ways = self.subgraph_type == SubgraphType.bidirectional
        return Options(
            self._fanouts(),
            bool(self.replace),
            self.temporal_strategy == "last",
            bool(self.disjoint),
            self.subgraph_type == SubgraphType.induced,
            self._topology.reverses() if both_ways else None,
        )

    def _fanouts(self) -> list[list[int]]:
        """For each hop, a count for each relation."""
        given: Any = self.num_neighbors
        values, relations = given.values, self._topology.edge_types
        if isinstance(values, list | tuple):
            hops = [[count] * len(relations) for count in values]
        elif isinstance(values, dict) and self.is_hetero:
            # A new object, since one remembers its first answer.
            by_type = NumNeighbors(values, given.default).get_values(relations)
            hops = list(map(list, zip(*(by_type[of] for of in relations), strict=True)))
        else:
            raise TypeError(
                "'num_neighbors' must be a list or, for a HeteroData, a dict of lists; "
                f"not {values!r}"
            )
        checked = [[whole("num_neighbors", count, least=-1) for count in hop] for hop in hops]
        return [[min(count, _MOST_NEIGHBORS) for count in hop] for hop in checked]
