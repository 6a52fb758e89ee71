"""Where nothing is drawn at random, every field equals that of PyG's own loaders."""

import copy
from itertools import accumulate, pairwise
from typing import Any

import pytest
import torch
from torch import Tensor
from torch_geometric import loader as theirs
from torch_geometric.data import Data

from graphfeed import pyg as ours
from graphs import CITES, WRITES, WRITTEN, fields, plain_graph, random_edges, typed_graph

pytestmark = [pytest.mark.usefixtures("extensions"), pytest.mark.filterwarnings("ignore")]

ALL = [-1, -1]
SUBGRAPHS = ["directional", "bidirectional", "induced"]


def canonical(batch: Any) -> dict[Any, Any]:
    """The batch with each hop's rows and edges sorted, as a node's edges may come in any order."""
    batch, new_rows = copy.copy(batch), {}
    for store in batch.node_stores:
        count, trees = len(store.n_id), store.get("batch")
        keys = store.n_id.long() + (0 if trees is None else 1000 * trees)
        seeds = store.get("batch_size", 0)
        bounds = [0, *accumulate(store.get("num_sampled_nodes", [seeds, count - seeds]))]
        hops = [first + keys[first:end].argsort(stable=True) for first, end in pairwise(bounds)]
        order = torch.cat([torch.arange(bounds[1]), *hops[1:]])
        new_rows[store._key] = order.argsort()
        for key in {"x", "y", "time", "n_id", "batch"} & set(store):
            store[key] = store[key][order]
        for key in {"src_index", "dst_pos_index", "dst_neg_index"} & set(store):
            store[key] = new_rows[store._key][store[key]]
    for store in batch.edge_stores:
        source, _, destination = store._key or (None, None, None)
        for key in {"edge_index", "edge_label_index"} & set(store):
            ends = [new_rows[source][store[key][0]], new_rows[destination][store[key][1]]]
            store[key] = torch.stack(ends).to(store[key].dtype)
        keys = (store.edge_index[1].long() * 1000 + store.edge_index[0]) * 1000 + store.get(
            "e_id", 0
        )
        order = keys.argsort()
        store.edge_index = store.edge_index[:, order]
        for key in {"e_id", "edge_attr", "edge_time", "edge_weight"} & set(store):
            store[key] = store[key][order]
    return fields(batch)


def compare(name: str, data: Any, *args: Any, **kwargs: Any) -> None:
    loaders = [getattr(module, name)(data, *args, **kwargs) for module in (ours, theirs)]
    assert len(loaders[0]) == len(loaders[1]) > 1
    for own, peer in zip(*loaders, strict=True):
        if kwargs.get("subgraph_type") == "bidirectional" and isinstance(data, Data):
            # PyG gives a merged edge the attributes of any of its copies.
            assert set(own.keys()) == set(peer.keys())
            given, ends = data.edge_index[:, own.e_id], own.n_id[own.edge_index]
            assert torch.equal(given.sort(0).values, ends.sort(0).values)
            assert torch.equal(own.edge_attr.t(), given)
            for key in ("e_id", "edge_attr", "edge_time", "edge_weight"):
                own[key] = peer[key] = None
        assert canonical(own) == canonical(peer)


@pytest.mark.parametrize("subgraph_type", SUBGRAPHS)
@pytest.mark.parametrize("hops", [1, 3])
def test_nodes(subgraph_type: str, hops: int) -> None:
    options = {"batch_size": 7, "subgraph_type": subgraph_type}
    compare("NeighborLoader", plain_graph(), [-1] * hops, torch.randperm(60)[:30], **options)
    compare("NeighborLoader", plain_graph(), [-1] * hops, torch.rand(60) < 0.5, **options)
    compare("NeighborLoader", typed_graph(), [-1] * hops, "author", **options)


@pytest.mark.parametrize(
    "options",
    [
        {"num_neighbors": []},
        {"disjoint": True},
        {"disjoint": True, "subgraph_type": "bidirectional"},
        {"disjoint": True, "input_nodes": torch.tensor([3, 3, 5, 3] * 4)},
        {"weight_attr": "edge_weight"},
        {"time_attr": "time"},
        {"time_attr": "time", "input_time": torch.arange(60) % 20},
        {"time_attr": "edge_time", "input_time": torch.arange(60) % 20},
        {"drop_last": True, "input_id": torch.arange(60) * 2},
        {"transform_sampler_output": lambda output: output},
    ],
    ids=lambda options: " ".join(options),
)
def test_node_options(options: dict[str, Any]) -> None:
    compare("NeighborLoader", plain_graph(), **{"num_neighbors": ALL, "batch_size": 7, **options})


@pytest.mark.parametrize("time_attr", ["time", "edge_time"])
def test_typed_times(time_attr: str) -> None:
    options = {"time_attr": time_attr, "input_time": torch.randint(20, (40,)), "batch_size": 7}
    compare("NeighborLoader", typed_graph(), ALL, "paper", **options)


def test_latest_edges_at_nanosecond_times() -> None:
    data, start = plain_graph(), 1_700_000_000 * 10**9
    data.edge_time = start + 2 * torch.randperm(170)
    options = {"time_attr": "edge_time", "input_time": start + torch.randint(-5, 350, (60,))}
    compare("NeighborLoader", data, [2, 1], temporal_strategy="last", batch_size=7, **options)


def test_fanouts_by_relation() -> None:
    fanouts = {CITES: [0, -1], WRITES: [-1, 0], WRITTEN: [-1, -1]}
    compare("NeighborLoader", typed_graph(), fanouts, "paper", batch_size=7)


@pytest.mark.parametrize("disjoint", [False, True])
def test_narrow_ids(disjoint: bool) -> None:
    data = plain_graph()
    data.edge_index = data.edge_index.int()
    compare("NeighborLoader", data, ALL, batch_size=7, disjoint=disjoint)


def test_given_ids_are_sliced() -> None:
    data = plain_graph()
    data.n_id, data.e_id = torch.arange(60) + 100, torch.arange(170) + 200
    compare("NeighborLoader", data, ALL, batch_size=7)


def only(node: int, count: int) -> Tensor:
    """Weights under which every negative is one node, so that nothing is left to chance."""
    return torch.eye(count)[node]


NEGATIVES = [None, ("binary", 1), ("binary", 0.4), ("binary", 2.5), ("triplet", 1), ("triplet", 3)]


@pytest.mark.parametrize("negatives", NEGATIVES, ids=str)
@pytest.mark.parametrize("mode", [*SUBGRAPHS, "disjoint", "time", "edge_time"])
@pytest.mark.parametrize("edge_type", [None, CITES, WRITES], ids=str)
def test_links(edge_type: Any, mode: str, negatives: tuple[str, float] | None) -> None:
    data = plain_graph() if edge_type is None else typed_graph()
    counts = [60, 60] if edge_type is None else [data[of].num_nodes for of in edge_type[::2]]
    links = random_edges(*counts, 20)
    options: dict[str, Any] = {
        "edge_label_index": links if edge_type is None else (edge_type, links)
    }
    if negatives is not None:
        weights = {"src_weight": only(4, counts[0]), "dst_weight": only(9, counts[1])}
        options["neg_sampling"] = {"mode": negatives[0], "amount": negatives[1], **weights}
    if negatives is None or negatives[0] == "binary":
        options["edge_label"] = torch.arange(20) % 3
    if mode in SUBGRAPHS:
        options["subgraph_type"] = mode
    elif mode == "disjoint":
        options["disjoint"] = True
    else:
        options |= {"time_attr": mode, "edge_label_time": torch.randint(20, (20,))}
    compare("LinkNeighborLoader", data, ALL, batch_size=7, **options)


@pytest.mark.parametrize("keep_inter_cluster_edges", [False, True])
@pytest.mark.parametrize("sparse_format", ["csr", "csc"])
def test_clusters(sparse_format: Any, keep_inter_cluster_edges: bool) -> None:
    data = plain_graph().coalesce()
    options = {"sparse_format": sparse_format, "keep_inter_cluster_edges": keep_inter_cluster_edges}
    own = ours.ClusterData(data, 6, log=False, **options)

    class SameParts(theirs.ClusterData):
        def _metis(self, edge_index: Tensor, num_nodes: int) -> Tensor:
            parts = torch.repeat_interleave(own.partition.partptr.diff())
            return parts[own.partition.node_perm.argsort()]

    peer = SameParts(data, 6, log=False, **options)
    assert [len(part.x) for part in own] == [len(peer[part].x) for part in range(6)]
    order = {"batch_sampler": [[4, 0, 2], [5], [3, 1]]}
    for clusters in (own, peer):
        batches = zip(
            ours.ClusterLoader(clusters, **order),
            theirs.ClusterLoader(clusters, **order),
            strict=True,
        )
        assert all(fields(a) == fields(b) for a, b in batches)
    for part in range(6):
        assert fields(own[part]) == fields(theirs.ClusterData.__getitem__(own, part))


def test_saint_batches_and_weights() -> None:
    data = plain_graph(12, 90).coalesce()
    options = {"batch_size": 3, "walk_length": 2, "num_steps": 50, "sample_coverage": 3000}
    own = ours.GraphSAINTRandomWalkSampler(data, log=False, **options)
    peer = theirs.GraphSAINTRandomWalkSampler(data, log=False, **options)
    assert data.edge_index[0].unique().numel() == 12, "PyG's walks jump at a dead end"
    assert torch.allclose(own.node_norm, peer.node_norm, rtol=0.15)
    assert torch.allclose(own.edge_norm, peer.edge_norm, rtol=0.25)
    peer.node_norm, peer.edge_norm = own.node_norm, own.edge_norm
    for batch in own:
        nodes = batch.x[:, 0].long()
        assert fields(batch) == fields(peer._collate([(nodes, peer.adj.saint_subgraph(nodes)[0])]))
