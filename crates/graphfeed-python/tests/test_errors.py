"""Bad input is refused when a loader is built, with its cause."""

from typing import Any

import numpy as np
import pytest
import torch
from torch_geometric.data import Data

from graphfeed import pyg
from graphs import CITES, plain_graph, typed_graph

TIMED = {"time_attr": "time"}
LINK_TIMES = {"edge_label_time": torch.zeros(170, dtype=torch.long)}


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"num_neighbors": 5}, TypeError, "must be a list"),
        ({"num_neighbors": [1.5]}, TypeError, "must be an integer"),
        ({"num_neighbors": [-2]}, ValueError, "is -2"),
        ({"num_neighbors": {CITES: [1]}}, TypeError, "for a HeteroData"),
        ({"input_nodes": torch.tensor([60])}, ValueError, "holds 60"),
        ({"input_nodes": [-1]}, ValueError, "holds -1"),
        ({"input_nodes": torch.rand(3)}, TypeError, "must hold integers"),
        ({"input_nodes": torch.ones(59, dtype=torch.bool)}, ValueError, "needs 60 entries"),
        ({"input_nodes": torch.ones(2, 2, dtype=torch.long)}, ValueError, "one dimension"),
        ({"input_time": torch.arange(60)}, ValueError, "'time_attr' is not set"),
        ({"input_time": torch.arange(9), **TIMED}, ValueError, "needs 60 entries"),
        ({"input_time": torch.rand(60), **TIMED}, TypeError, "must hold integers"),
        ({"time_attr": "edge_time"}, ValueError, "'input_time' is needed"),
        ({"time_attr": "edge_weight"}, TypeError, "must hold integers"),
        ({"time_attr": "date"}, ValueError, "neither nodes nor edges"),
        ({"weight_attr": "mass"}, ValueError, "no edges have"),
        ({"weight_attr": "y"}, ValueError, r"must have the shape \[170\]"),
        ({"temporal_strategy": "first"}, ValueError, "'uniform' or 'last'"),
        ({"temporal_strategy": "last", "replace": True, **TIMED}, ValueError, "replacement"),
        ({"subgraph_type": "induced", "disjoint": True}, ValueError, "cannot be disjoint"),
        ({"subgraph_type": "all"}, ValueError, "not a valid"),
        ({"neighbor_sampler": object()}, TypeError, "graphfeed.pyg.NeighborSampler"),
        ({"custom_cls": Data}, ValueError, "not supported"),
        ({"worker_init_fn": print}, ValueError, "not supported"),
        ({"num_workers": 1, "multiprocessing_context": "spawn"}, ValueError, "not supported"),
        ({"num_workers": 10**6}, ValueError, "0 to 1024"),
        ({"batch_size": None}, ValueError, "must not be None"),
        ({"timeout": 5}, ValueError, "at least one worker"),
        ({"fanouts": [1]}, TypeError, "unexpected keyword"),
        ({"data": (None, None)}, TypeError, "stores are not supported"),
    ],
)
def test_node_arguments(options: dict[str, Any], error: type[Exception], cause: str) -> None:
    with pytest.raises(error, match=cause):
        pyg.NeighborLoader(**{"data": plain_graph(), "num_neighbors": [1], **options})


@pytest.mark.parametrize(
    ("changes", "error", "cause"),
    [
        ({"edge_index": torch.tensor([[0, 60], [1, 1]])}, ValueError, "source of edge 1 is 60"),
        ({"edge_index": torch.tensor([[0], [-1]])}, ValueError, "destination of edge 0 is -1"),
        ({"edge_index": torch.ones(3, 2, dtype=torch.long)}, ValueError, r"shape \[2, E\]"),
        ({"edge_index": torch.ones(2, 2)}, TypeError, "must hold integers"),
        ({"edge_weight": -torch.ones(170)}, ValueError, "weight -1"),
        ({"edge_weight": torch.full((170,), torch.nan)}, ValueError, "must be finite"),
        ({"adj_t": torch.eye(60).to_sparse()}, TypeError, "give the data an 'edge_index'"),
        ({"num_nodes": 2**40}, ValueError, "too many"),
        ({"words": np.array(["a"] * 60)}, TypeError, "a tensor cannot hold"),
    ],
)
def test_data(changes: dict[str, Any], error: type[Exception], cause: str) -> None:
    data = plain_graph().update(changes)
    weights = "edge_weight" if "edge_weight" in changes else None
    with pytest.raises(error, match=cause):
        iter(pyg.NeighborLoader(data, [1], weight_attr=weights))


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"edge_label_index": torch.tensor([[0], [60]])}, ValueError, "holds 60"),
        ({"edge_label_index": torch.tensor([0, 1])}, ValueError, r"shape \[2, E\]"),
        ({"edge_label_index": [[0], [1]]}, TypeError, "must be a tensor"),
        ({"edge_label": torch.ones(3)}, ValueError, "needs 170 entries"),
        (LINK_TIMES, ValueError, "'time_attr' is not set"),
        ({"neg_sampling_ratio": float("inf")}, ValueError, "cannot draw inf"),
        ({"neg_sampling_ratio": 1e12}, ValueError, "over the limit"),
        ({"neg_sampling": {"mode": "binary", "dst_weight": torch.ones(3)}}, ValueError, "shape"),
        (
            {"neg_sampling": {"mode": "binary", "src_weight": torch.zeros(60)}},
            ValueError,
            "above 0",
        ),
        ({"check_negatives": True}, ValueError, "no negatives to check"),
        ({"hide_targets": True, **TIMED, **LINK_TIMES}, ValueError, "give the edges times"),
    ],
)
def test_link_arguments(options: dict[str, Any], error: type[Exception], cause: str) -> None:
    with pytest.raises(error, match=cause):
        next(iter(pyg.LinkNeighborLoader(plain_graph(), [1], **options)))


@pytest.mark.parametrize(
    ("loader", "seeds", "cause"),
    [
        (pyg.NeighborLoader, None, "must be a node type"),
        (pyg.NeighborLoader, "editor", "no node type 'editor'"),
        (pyg.LinkNeighborLoader, None, "must be an edge type"),
        (pyg.LinkNeighborLoader, ("paper", "venue"), "names no one edge type"),
    ],
)
def test_typed_seeds(loader: Any, seeds: Any, cause: str) -> None:
    data = typed_graph()
    with pytest.raises(ValueError, match=cause):
        loader(data, [1], seeds)
    assert data.metadata() == typed_graph().metadata()


def test_subgraph_loaders() -> None:
    with pytest.raises(ValueError, match="from 1 to 60"):
        pyg.ClusterData(plain_graph(), 61)
    with pytest.raises(TypeError, match="takes a Data"):
        pyg.ClusterData(typed_graph(), 2)
    with pytest.raises(TypeError, match="must be a ClusterData"):
        pyg.ClusterLoader(plain_graph())
    with pytest.raises(ValueError, match="twice"):
        pyg.ClusterLoader(pyg.ClusterData(plain_graph(), 2, log=False))([1, 1])
    with pytest.raises(ValueError, match="without edges"):
        pyg.GraphSAINTEdgeSampler(plain_graph(edges=0), 5)
    with pytest.raises(ValueError, match="draws a batch"):
        pyg.GraphSAINTRandomWalkSampler(plain_graph(), 10**9, 10**9)


def test_a_source_without_negatives_fails_in_a_worker() -> None:
    data = Data(edge_index=torch.tensor([[0, 1, 1], [1, 0, 2]]), num_nodes=3)
    options = {"neg_sampling": "binary", "check_negatives": True, "num_workers": 1}
    batches = iter(pyg.LinkNeighborLoader(data, [1], **options))
    assert next(batches).n_id.tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="node 1 has no negatives"):
        next(batches)


def test_empty_input() -> None:
    loader = pyg.NeighborLoader(plain_graph(), [2], input_nodes=[])
    assert list(loader) == []
    assert loader([]).x.shape == (0, 3)
    assert pyg.LinkNeighborLoader(plain_graph(), [2], disjoint=True)([]).num_edges == 0
