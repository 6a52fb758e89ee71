"""`Dataset`, `load`, `Loader`, `partition` and `walks`."""

import json
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import graphfeed

NODES = 200
RING = np.stack([np.arange(NODES), np.roll(np.arange(NODES), -1)])
RANDOM = np.random.default_rng(0)
EDGES = np.concatenate([RING, RANDOM.integers(NODES, size=(2, 600))], axis=1)
X, Y = RANDOM.normal(size=(NODES, 4)).astype(np.float32), RANDOM.integers(3, size=NODES)
SPLITS = {"train": np.arange(100), "val": np.arange(100, 150), "test": np.arange(NODES) >= 150}
SAMPLING: dict[str, Any] = {"fanouts": [3, 2], "batch_size": 16}


def dataset() -> graphfeed.Dataset:
    return graphfeed.Dataset(EDGES, X, Y, **SPLITS)


def plain(batches: Any) -> list[dict[str, Any]]:
    return [{name: array.tolist() for name, array in batch.items()} for batch in batches]


def edge_set(edges: Any) -> set[tuple[int, int]]:
    return set(map(tuple, edges.T.tolist()))


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    arrays = {"edge_index": EDGES, "x": X, "y": Y, "test_idx": np.arange(150, NODES)}
    for name, array in {**arrays, "train_idx": SPLITS["train"], "val_idx": SPLITS["val"]}.items():
        np.save(tmp_path / name, array)
    return tmp_path


def test_batches_hold_their_rows_and_only_training_labels() -> None:
    seeds = []
    for batch in graphfeed.Loader(dataset(), **SAMPLING):
        nodes = batch["node_ids"]
        seeds += nodes[batch["targets"]].tolist()
        assert np.array_equal(batch["x"], X[nodes])
        assert np.array_equal(batch["y"], Y[nodes[batch["targets"]]])
        assert edge_set(nodes[batch["edge_index_0"]]) <= edge_set(EDGES)
        assert np.bincount(batch["edge_index_1"][1]).max() <= 3
    assert sorted(seeds) == list(range(100))


def test_arrays_files_configs_and_disk_agree(folder: Path) -> None:
    config = folder / "job.toml"
    config.write_text('[dataset]\npath = "."\n[sampler]\nfanouts = [3, 2]\nbatch_size = 16\n')
    expected = plain(graphfeed.Loader(dataset(), workers=0, **SAMPLING))
    assert plain(graphfeed.Loader(folder, workers=3, **SAMPLING)) == expected
    assert plain(graphfeed.Loader(graphfeed.load(folder), **SAMPLING)) == expected
    assert plain(graphfeed.Loader(config)) == expected
    assert plain(graphfeed.Loader(config, {"loader": {"memory_mib": 8000}})) == expected
    assert plain(graphfeed.Loader(config, seed=1)) != expected


def test_epochs_follow_each_other_and_resume() -> None:
    loader, resumed = (graphfeed.Loader(dataset(), **SAMPLING) for _ in range(2))
    first, second = plain(loader), plain(loader)
    assert first != second
    assert plain(islice(loader.epoch(0), 3)) == first[:3]
    resumed.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    assert plain(resumed) == first[3:]
    assert plain(resumed) == plain(loader) == second
    with pytest.raises(ValueError, match="another loader's"):
        graphfeed.Loader(dataset(), seed=1, **SAMPLING).load_state_dict(loader.state_dict())
    stale = iter(loader)
    iter(loader)
    with pytest.raises(RuntimeError, match="one iterator at a time"):
        next(stale)


def test_ranks_deal_out_the_batches() -> None:
    whole = plain(graphfeed.Loader(dataset(), **SAMPLING))
    ranks = [plain(graphfeed.Loader(dataset(), rank=r, world_size=2, **SAMPLING)) for r in (0, 1)]
    assert ranks[0] == whole[0::2]
    assert ranks[1][:-1] == whole[1::2]
    assert ranks[1][-1]["targets"] == []


def test_links_are_hidden_from_their_batch() -> None:
    loader = graphfeed.Loader(dataset(), {"train.task": "link"}, fanouts=[-1], batch_size=16)
    assert len(loader) > 1
    for batch in loader:
        links = edge_set(batch["pairs"][:, batch["y"] == 1])
        assert links
        assert not links & edge_set(batch["edge_index_0"])


def test_tables_keep_their_names(tmp_path: Path) -> None:
    (tmp_path / "edges.csv").write_text("source,target\nann,bob\nbob,cy\n")
    with pytest.raises(ValueError, match=r"dataset\.undirected"):
        graphfeed.walks(graphfeed.load(edges=tmp_path / "edges.csv"))
    data = graphfeed.load(edges={"path": tmp_path / "edges.csv"}, undirected=True)
    names = np.array(data.names())
    assert edge_set(names[data.edge_index()]) == {
        ("ann", "bob"), ("bob", "ann"), ("bob", "cy"), ("cy", "bob")
    }  # fmt: skip
    assert data.features() is data.labels() is None


def test_a_dataset_gives_its_arrays_back() -> None:
    data = dataset()
    assert (data.node_types, data.relations) == ({"node": 200}, {("node", "edge", "node"): 800})
    assert sorted(data.edge_index().T.tolist()) == sorted(EDGES.T.tolist())
    assert np.array_equal(data.features(), X)
    assert np.array_equal(data.labels(), Y)
    assert data.splits()["test"].tolist() == list(range(150, NODES))
    assert np.array_equal(graphfeed.Dataset(EDGES, y=X > 0).labels(), X > 0)


def test_a_ring_is_cut_into_arcs() -> None:
    parts = graphfeed.partition(RING, 4)
    assert all(48 <= size <= 52 for size in np.bincount(parts, minlength=4))
    assert np.count_nonzero(parts[RING[0]] != parts[RING[1]]) == 4


def test_walks_follow_edges() -> None:
    assert graphfeed.walks([[0], [1]], length=2).tolist() == [[0, 1, -1], [1, -1, -1]]
    walks = graphfeed.walks(dataset(), [5, 9], length=20, per_node=3, p=0.5, q=2, seed=1)
    assert walks[:, 0].tolist() == [5, 9] * 3
    assert {step for walk in walks.tolist() for step in pairwise(walk)} <= edge_set(EDGES)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: graphfeed.Dataset(EDGES.T), ValueError, r"shape \[2, E\]"),
        (lambda: graphfeed.Dataset(EDGES, X[:9]), ValueError, "below 9"),
        (lambda: graphfeed.Dataset(EDGES, X * np.nan), ValueError, "must be finite"),
        (lambda: graphfeed.Dataset(EDGES, X, Y / 2), TypeError, "must hold integers"),
        (lambda: graphfeed.Dataset(EDGES, X, Y[:9]), ValueError, "expected 200"),
        (lambda: graphfeed.Dataset(EDGES, train=[1], val=[1]), ValueError, "node 1"),
        (lambda: graphfeed.load("no/such/folder"), (OSError, ValueError), "no/such/folder"),
        (lambda: graphfeed.Loader(EDGES), TypeError, "a path or a Dataset"),
        (lambda: graphfeed.Loader(dataset(), {"sampler.fanout_s": [1]}), ValueError, "fanouts"),
        (lambda: graphfeed.Loader(dataset(), {"seed": {1}}), TypeError, "cannot be a set"),
        (lambda: graphfeed.Loader(dataset(), rank=2, world_size=2, **SAMPLING), ValueError, "rank"),
        (lambda: graphfeed.partition(RING, 201), ValueError, "1 to 200"),
        (lambda: graphfeed.walks(RING, [200]), ValueError, "start 0 is 200"),
        (lambda: graphfeed.walks(RING, length=2**24, per_node=2**24), MemoryError, "too large"),
    ],
)
def test_errors(call: Any, error: Any, cause: str) -> None:
    with pytest.raises(error, match=cause):
        call()


def test_unknown_flags_and_numbers_come_back_as_nan(tmp_path: Path) -> None:
    edges, rows = np.array([[0, 1], [1, 2]]), np.array([[0, np.nan], [1, 0], [np.nan, np.nan]])
    np.testing.assert_array_equal(graphfeed.Dataset(edges, y=rows).labels(), rows)
    np.save(tmp_path / "edge_index.npy", edges)
    np.save(tmp_path / "y.npy", rows + 0.5)
    loaded = graphfeed.load(tmp_path, task="regression", undirected=True)
    np.testing.assert_array_equal(loaded.labels(), rows + 0.5)
