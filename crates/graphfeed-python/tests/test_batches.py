"""What a batch holds, beyond what can be compared with PyG."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch
from torch_geometric import EdgeIndex
from torch_geometric.data import Data

from graphfeed import pyg
from graphs import CITES, WRITES, WRITTEN, epoch, fields, pairs, plain_graph, typed_graph

DTYPES = "bool uint8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"


@pytest.mark.parametrize("dtype", [getattr(torch, name) for name in DTYPES.split()], ids=str)
def test_attributes_of_any_type_and_layout(dtype: torch.dtype) -> None:
    data = plain_graph()
    values = torch.randint(0, 2 if dtype == torch.bool else 100, (200, 2, 3)).to(dtype)
    attributes = {
        "blocks": values[:60],
        "offset": values.flatten()[1:61],
        "strided": values[:120:2],
        "column": values[:60, 0, 0],
        "no_width": values[:60, :0],
        "expanded": values[:1].expand(60, 2, 3),
    }
    data.update({**attributes, "edge_blocks": values[:170], "other_index": values[:60, 0].t()})
    for batch in pyg.NeighborLoader(data, [2, 2], batch_size=20, num_workers=2):
        for key, value in attributes.items():
            assert batch[key].dtype == dtype
            assert torch.equal(batch[key], value[batch.n_id])
        assert torch.equal(batch.edge_blocks, values[batch.e_id])
        assert torch.equal(batch.other_index, data.other_index[:, batch.n_id])


@pytest.mark.parametrize("width", [255, 256, 260, 400, 402, 1436])
@pytest.mark.parametrize("disjoint", [False, True])
def test_batches_too_large_for_the_cache(width: int, disjoint: bool) -> None:
    data = plain_graph(60_000, 60_000)
    data.x = torch.randint(256, (60_000 * width + 1,), dtype=torch.uint8)[1:].view(-1, width)
    data.edge_attr = data.x
    batch = pyg.NeighborLoader(data, [-1], disjoint=disjoint)(torch.randperm(60_000)[:20_000])
    assert torch.equal(batch.x, data.x[batch.n_id])
    assert torch.equal(batch.edge_attr, data.x[batch.e_id])


@pytest.mark.parametrize("width", [3, 65, 1000])
def test_consecutive_rows_and_rows_of_a_small_table(width: int) -> None:
    data = plain_graph(1000, 10)
    data.x = torch.randn(1000, width)
    for seeds in (torch.arange(20_000) % 999, torch.randint(1000, (20_000,))):
        assert torch.equal(pyg.NeighborLoader(data, [], seeds)(range(20_000)).x, data.x[seeds])


def test_arrays_lists_and_gradients() -> None:
    data, table = plain_graph(), np.arange(180.0).reshape(60, 3)
    data.rows, data.columns, data.words = table, np.asfortranarray(table), list(map(str, range(60)))
    data.learned = torch.nn.Parameter(torch.ones(60))
    data.edge_index = EdgeIndex(data.edge_index)
    batch = pyg.NeighborLoader(data, [2])([5, 6])
    assert batch.rows.tolist() == batch.columns.tolist() == table[batch.n_id].tolist()
    assert batch.words == list(map(str, batch.n_id.tolist()))
    batch.learned.sum().backward()
    assert data.learned.grad.nonzero().flatten().tolist() == sorted(batch.n_id.tolist())


def test_attributes_are_found_when_an_epoch_starts() -> None:
    loader = pyg.NeighborLoader(plain_graph(), [2], batch_size=9)
    assert "y" in next(iter(loader))
    del loader.data.y
    loader.data.z = -torch.arange(60)
    batch = next(iter(loader))
    assert "y" not in batch
    assert torch.equal(batch.z, -batch.n_id)


@pytest.mark.parametrize("subgraph_type", ["directional", "induced"])
def test_repeated_seeds_keep_their_rows(subgraph_type: str) -> None:
    data, seeds = plain_graph(), [7, 3, 7, 9, 3, 7]
    batch = pyg.NeighborLoader(data, [-1, -1], subgraph_type=subgraph_type)(seeds)
    nodes, given = batch.n_id.tolist(), pairs(data.edge_index)
    assert nodes[:6] == seeds
    assert len(set(nodes)) == len(nodes) - 3
    rows = range(len(nodes) if subgraph_type == "induced" else sum(batch.num_sampled_nodes[:2]))
    expected = [
        (nodes.index(source), row, edge)
        for row in rows
        for edge, (source, destination) in enumerate(given)
        if destination == nodes[row] and source in nodes
    ]
    found = zip(*batch.edge_index.tolist(), batch.e_id.tolist(), strict=True)
    assert sorted(found) == sorted(expected)


@pytest.mark.parametrize(
    "options", [{}, {"disjoint": True}, {"subgraph_type": "induced"}, {"replace": True}], ids=str
)
def test_hidden_targets(options: dict[str, Any]) -> None:
    data = plain_graph()
    for batch in pyg.LinkNeighborLoader(data, [-1, -1], batch_size=9, hide_targets=True, **options):
        links = pairs(batch.n_id[batch.edge_label_index])
        hidden = {*links, *((destination, source) for source, destination in links)}
        ends = {node for link in links for node in link}
        shown = set(pairs(batch.n_id[batch.edge_index]))
        assert not shown & hidden
        assert {edge for edge in pairs(data.edge_index) if edge[1] in ends} - hidden <= shown


def test_hidden_targets_take_their_reverse_relation() -> None:
    loader = pyg.LinkNeighborLoader(
        typed_graph(), [-1, -1], WRITES, batch_size=9, hide_targets=True
    )
    for batch in loader:
        links = set(pairs(batch[WRITES].edge_label_index))
        assert not links & {
            *pairs(batch[WRITES].edge_index),
            *pairs(batch[WRITTEN].edge_index.flip(0)),
        }
        assert batch[CITES].num_edges > 0


@pytest.mark.parametrize(("hide_targets", "seen"), [(False, [4, 5]), (True, [4])])
def test_hidden_targets_with_times(hide_targets: bool, seen: list[int]) -> None:
    data = Data(edge_index=torch.tensor([[0] * 3, [1] * 3]), num_nodes=2)
    data.edge_time = torch.tensor([4, 5, 6])
    options = {"time_attr": "edge_time", "edge_label_time": data.edge_time}
    batch = pyg.LinkNeighborLoader(data, [-1], hide_targets=hide_targets, **options)([1])
    assert batch.edge_time.tolist() == seen


@pytest.mark.parametrize("disjoint", [False, True])
def test_checked_triplets_are_no_edges(disjoint: bool) -> None:
    data, negatives = plain_graph(12, 70), {"mode": "triplet", "amount": 3}
    options = {"neg_sampling": negatives, "check_negatives": True, "disjoint": disjoint}
    for batch in pyg.LinkNeighborLoader(data, [1], batch_size=9, **options):
        rows = torch.stack([batch.src_index.repeat_interleave(3), batch.dst_neg_index.flatten()])
        assert not set(pairs(batch.n_id[rows])) & set(pairs(data.edge_index))


def test_clusters_cover_the_graph_and_are_cached(tmp_path: Path) -> None:
    data = plain_graph()
    clusters = pyg.ClusterData(data, 5, save_dir=tmp_path, log=False)
    [batch] = pyg.ClusterLoader(clusters, batch_size=5, shuffle=True)
    assert sorted(pairs(batch.x[:, 0].long()[batch.edge_index])) == sorted(pairs(data.edge_index))
    assert torch.equal(batch.edge_attr.t(), batch.x[:, 0].long()[batch.edge_index])
    assert list(map(fields, clusters)) == epoch(pyg.ClusterLoader(clusters))
    [file] = tmp_path.glob("*/*.parts")
    file.write_bytes(file.read_bytes()[:-3])
    with pytest.warns(UserWarning, match="damaged"):
        again = pyg.ClusterData(data, 5, save_dir=tmp_path, log=False)
    assert torch.equal(again.partition.node_perm, clusters.partition.node_perm)


def test_saint_weights_are_cached_for_their_own_graph(tmp_path: Path) -> None:
    def norms(data: Data) -> list[float]:
        options = {"sample_coverage": 5, "save_dir": tmp_path, "log": False}
        return pyg.GraphSAINTNodeSampler(data, 9, **options).edge_norm.tolist()

    data = plain_graph()
    first = norms(data)
    assert norms(data) == first
    [file] = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:100])
    assert first != norms(data) == norms(data)
    norms(plain_graph())
    assert len(list(tmp_path.iterdir())) == 2
