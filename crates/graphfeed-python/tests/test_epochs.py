"""The order of batches: workers, seeds, samplers, resuming and copies."""

import copy
import gc
import json
import os
import pickle
from collections.abc import Callable, Iterator
from itertools import count, islice
from typing import Any

import pytest
import torch
from torch.utils.data import DistributedSampler, WeightedRandomSampler
from torch_geometric.loader import LinkLoader, NodeLoader

from graphfeed import pyg
from graphs import WRITES, epoch, fields, molecules, plain_graph, typed_graph

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")

SHUFFLED = {"batch_size": 7, "shuffle": True}
LOADERS: dict[str, Callable[..., Any]] = {
    "nodes": lambda **more: pyg.NeighborLoader(plain_graph(), [2, 2], **SHUFFLED, **more),
    "links": lambda **more: pyg.LinkNeighborLoader(
        typed_graph(), [2, 2], WRITES, neg_sampling="binary", **SHUFFLED, **more
    ),
    "sampler": lambda **more: pyg.NeighborLoader(
        plain_graph(), [2], batch_size=7, sampler=WeightedRandomSampler(range(60), 50), **more
    ),
    "clusters": lambda **more: pyg.ClusterLoader(
        pyg.ClusterData(plain_graph(), 12, log=False), batch_size=2, shuffle=True, **more
    ),
    "saint": lambda **more: pyg.GraphSAINTRandomWalkSampler(
        plain_graph(), 4, 2, num_steps=6, sample_coverage=3, log=False, **more
    ),
    "graphs": lambda **more: pyg.DataLoader(molecules(), **SHUFFLED, **more),
}


@pytest.fixture(params=LOADERS)
def build(request: pytest.FixtureRequest) -> Callable[..., Any]:
    def on_the_same_graph(graph_seed: int = 0, **options: Any) -> Any:
        torch.manual_seed(graph_seed)
        return LOADERS[request.param](**options)

    return on_the_same_graph


def test_any_workers_give_the_same_batches(build: Callable[..., Any]) -> None:
    expected = epoch(build())
    for workers in (1, 2, 8):
        torch.manual_seed(0)
        loader = build(num_workers=workers, prefetch_factor=workers)
        torch.manual_seed(0)
        # The model's own draws must not reach the loader's.
        assert [(fields(batch), torch.rand(1))[0] for batch in loader] == expected


def test_epochs_differ_and_a_seed_repeats_them(build: Callable[..., Any]) -> None:
    loader = build()
    first, second = epoch(loader), list(map(fields, loader))
    assert first != second
    assert len(first) == len(second) == len(loader)
    assert epoch(loader) == first != epoch(loader, seed=1)


def test_resuming_after_any_step(build: Callable[..., Any]) -> None:
    loader, resumed = build(num_workers=2), build(num_workers=0)
    expected = epoch(loader)
    for step in range(len(expected) + 1):
        torch.manual_seed(0)
        assert len(list(islice(loader, step))) == step
        resumed.load_state_dict(json.loads(json.dumps(loader.state_dict())))
        assert epoch(resumed, seed=5) == expected[step:]
    loader.load_state_dict(resumed.state_dict())
    assert epoch(loader) == expected, "a state from between two epochs starts a whole one"
    with pytest.raises(ValueError, match="another loader's"):
        build(graph_seed=1).load_state_dict(loader.state_dict())


def test_loaders_can_be_copied(build: Callable[..., Any]) -> None:
    loader = build()
    assert (
        epoch(pickle.loads(pickle.dumps(loader))) == epoch(copy.deepcopy(loader)) == epoch(loader)
    )


def test_kept_batches_never_change(build: Callable[..., Any]) -> None:
    loader = build(num_workers=2)
    source = getattr(loader, "cluster_data", loader)
    for data in loader.dataset if isinstance(loader, pyg.DataLoader) else [source.data]:
        # Wide enough for the buffers to be pooled.
        data.node_stores[0].wide = torch.randn(data.node_stores[0].num_nodes, 4096)
    kept = [batch.node_stores[0].wide[1:] for batch in loader]
    copies = [rows.clone() for rows in kept]
    for batch in [*loader, *loader]:
        batch.node_stores[0].wide.zero_()
    del loader
    gc.collect()
    assert all(map(torch.equal, kept, copies))


def test_ranks_share_the_seeds_and_resume_with_their_sampler() -> None:
    data, samplers = plain_graph(), [DistributedSampler(range(60), 2, rank) for rank in (0, 1)]
    options = {"batch_size": 7, "dataset": None, "collate_fn": None}
    loaders = [pyg.NeighborLoader(data, [1], sampler=sampler, **options) for sampler in samplers]
    seeds = torch.cat([batch.input_id for loader in loaders for batch in loader])
    assert sorted(seeds.tolist()) == list(range(60))
    next(iter(loaders[0]))
    loaders[0].load_state_dict(loaders[0].state_dict())
    samplers[0].set_epoch(1)
    with pytest.raises(ValueError, match="does not repeat"):
        iter(loaders[0])


@pytest.mark.parametrize("workers", [0, 2])
def test_a_failure_comes_in_its_own_place(workers: int) -> None:
    def endless() -> Iterator[list[int]]:
        return ([seed] for seed in count(55))

    batches = iter(
        pyg.NeighborLoader(plain_graph(), [1], batch_sampler=endless(), num_workers=workers)
    )
    assert [int(batch.n_id[0]) for batch in islice(batches, 5)] == [55, 56, 57, 58, 59]
    with pytest.raises(ValueError, match="holds 60"):
        next(batches)


def test_a_generator_leaves_the_default_one_alone() -> None:
    def seeds() -> list[int]:
        generator = torch.Generator().manual_seed(3)
        return next(
            iter(pyg.NeighborLoader(data, [2], generator=generator, **SHUFFLED))
        ).n_id.tolist()

    data, state = plain_graph(), torch.get_rng_state()
    assert seeds() == seeds()
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("start", [None, "fork", "spawn"])
@pytest.mark.filterwarnings("ignore:This process")
def test_the_sampler_serves_pygs_loaders(start: str | None) -> None:
    data = typed_graph()
    sampler = pyg.NeighborSampler(data, [-1, -1], time_attr="time")
    processes = {"num_workers": 1, "multiprocessing_context": start} if start else {}
    own = pyg.NeighborLoader(data, [-1, -1], "paper", time_attr="time", batch_size=7)
    assert epoch(NodeLoader(data, sampler, "paper", batch_size=7, **processes)) == epoch(own)
    links = {"edge_label_index": WRITES, "edge_label_time": torch.arange(55), "batch_size": 7}
    own = pyg.LinkNeighborLoader(data, [-1, -1], time_attr="time", **links)
    assert epoch(LinkLoader(data, sampler, **links)) == epoch(own)


def test_a_copy_of_the_sampler_takes_other_settings() -> None:
    data = plain_graph()
    sampler = pyg.NeighborSampler(data, [1])
    other = copy.copy(sampler)
    other.num_neighbors = [1, 1, 1]
    hops = [len(NodeLoader(data, each)([0]).num_sampled_edges) for each in (sampler, other)]
    assert hops == [1, 3]


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs Linux")
def test_cpu_affinity_binds_the_workers_alone() -> None:
    loader, own = pyg.NeighborLoader(plain_graph(), [1], num_workers=2), os.sched_getaffinity(0)
    earlier = set(os.listdir("/proc/self/task"))  # noqa: PTH208
    with loader.enable_cpu_affinity([max(own)]):
        batches = iter(loader)
    workers = set(os.listdir("/proc/self/task")) - earlier  # noqa: PTH208
    assert [os.sched_getaffinity(int(worker)) for worker in workers] == [{max(own)}] * 2
    assert os.sched_getaffinity(0) == own
    assert len(list(batches)) == 60
