"""Draws against their exact laws. PyG's loaders take the same tests, which checks the laws."""

from collections import Counter
from collections.abc import Iterable
from itertools import combinations, combinations_with_replacement, permutations, product
from math import prod
from types import ModuleType
from typing import Any

import pytest
import torch
from scipy.stats import chisquare
from torch_geometric import loader
from torch_geometric.data import Data

from graphfeed import pyg
from graphs import pairs

DRAWS = 6000
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(params=[pyg, loader], ids=["ours", "theirs"])
def module(request: pytest.FixtureRequest) -> ModuleType:
    if request.param is loader:
        request.getfixturevalue("extensions")
    return request.param


def assert_follows(draws: Iterable[Any], weights: dict[Any, float]) -> None:
    seen = Counter(draws)
    assert seen.keys() <= weights.keys()
    assert seen.total() >= 1000
    scale = seen.total() / sum(weights.values())
    expected = [weight * scale for weight in weights.values()]
    assert chisquare([seen[outcome] for outcome in weights], expected).pvalue > 1e-4


def star_draws(module: ModuleType, fanout: int, **options: Any) -> list[tuple[int, ...]]:
    """The edges that each of many copies of a hub draws. Edge `i` has time and weight `i`."""
    hubs, degree = 100, 5
    edges = torch.arange(hubs * degree)
    data = Data(edge_index=torch.stack([hubs + edges % degree, edges // degree]), num_nodes=105)
    data.edge_time, data.edge_weight = edges % degree, (edges % degree).float()
    if "time_attr" in options:
        options["input_time"] = torch.full((hubs,), 3)
    batches = module.NeighborLoader(data, [fanout], torch.arange(hubs), batch_size=hubs, **options)
    rows = (next(iter(batches)).edge_time.view(hubs, fanout) for _ in range(DRAWS // hubs))
    return [tuple(sorted(row)) for batch in rows for row in batch.tolist()]


@pytest.mark.parametrize("disjoint", [False, True])
def test_subsets_are_uniform(module: ModuleType, disjoint: bool) -> None:
    law = dict.fromkeys(combinations(range(5), 2), 1.0)
    assert_follows(star_draws(module, 2, disjoint=disjoint), law)


def test_with_replacement(module: ModuleType) -> None:
    law = {pair: len(set(pair)) for pair in combinations_with_replacement(range(5), 2)}
    assert_follows(star_draws(module, 2, replace=True), law)


def test_up_to_the_seed_time(module: ModuleType) -> None:
    law = dict.fromkeys(combinations(range(4), 2), 1.0)
    assert_follows(star_draws(module, 2, time_attr="edge_time"), law)


def test_by_weight(module: ModuleType) -> None:
    law = {
        pair: sum(first / 10 * second / (10 - first) for first, second in permutations(pair))
        for pair in combinations(range(1, 5), 2)
    }
    assert_follows(star_draws(module, 2, weight_attr="edge_weight"), law)


def test_by_weight_with_replacement(module: ModuleType) -> None:
    outcomes = combinations_with_replacement(range(1, 5), 2)
    law = {pair: prod(pair) * len(set(pair)) for pair in outcomes}
    assert_follows(star_draws(module, 2, weight_attr="edge_weight", replace=True), law)


def test_weight_zero_fills_the_fanout(module: ModuleType) -> None:
    assert set(star_draws(module, 5, weight_attr="edge_weight")) == {(0, 1, 2, 3, 4)}


def test_each_repeat_of_a_seed_draws_for_itself() -> None:
    data = Data(edge_index=torch.tensor([[1, 2, 3], [0, 0, 0]]), num_nodes=4)
    batches = pyg.NeighborLoader(data, [1], torch.zeros(DRAWS, dtype=torch.long), batch_size=2)
    draws = (tuple(batch.n_id[batch.edge_index[0]].tolist()) for batch in batches)
    assert_follows(draws, dict.fromkeys(product([1, 2, 3], repeat=2), 1.0))


def test_shuffling(module: ModuleType) -> None:
    data = Data(edge_index=torch.tensor([[0], [1]]), num_nodes=3)
    batches = module.NeighborLoader(data, [], batch_size=3, shuffle=True)
    orders = (tuple(next(iter(batches)).n_id.tolist()) for _ in range(1000))
    assert_follows(orders, dict.fromkeys(permutations(range(3)), 1.0))


def negatives(module: ModuleType, **options: Any) -> list[tuple[int, int]]:
    """Negatives for copies of the link (0, 1), among four nodes whose times are their ids."""
    data = Data(edge_index=torch.tensor([[0], [1]]), time=torch.arange(4), num_nodes=4)
    links = data.edge_index.repeat(1, DRAWS)
    batch = next(iter(module.LinkNeighborLoader(data, [1], links, batch_size=DRAWS, **options)))
    if "dst_neg_index" in batch:
        return pairs(batch.n_id[torch.stack([batch.src_index, batch.dst_neg_index])])
    return pairs(batch.n_id[batch.edge_label_index[:, batch.edge_label == 0]])


def test_negatives_are_any_pairs(module: ModuleType) -> None:
    law = dict.fromkeys(product(range(4), repeat=2), 1.0)
    assert_follows(negatives(module, neg_sampling="binary"), law)


def test_negatives_by_weight(module: ModuleType) -> None:
    weights = {"src_weight": torch.arange(4.0), "dst_weight": torch.tensor([3.0, 1, 0, 0])}
    law = {(source, to): source * (3 - 2 * to) for source in (1, 2, 3) for to in (0, 1)}
    assert_follows(negatives(module, neg_sampling={"mode": "binary", **weights}), law)


def test_later_negatives_are_drawn_again(module: ModuleType) -> None:
    # After a first draw of 2 or 3, only an earlier node than the link is taken, and that is 0.
    options = {"time_attr": "time", "edge_label_time": torch.ones(DRAWS, dtype=torch.long)}
    assert_follows(negatives(module, neg_sampling="triplet", **options), {(0, 0): 3, (0, 1): 1})


@pytest.mark.parametrize("mode", ["binary", "triplet"])
def test_checked_negatives(mode: str) -> None:
    assert_follows(negatives(pyg, neg_sampling=mode, check_negatives=True), {(0, 2): 1, (0, 3): 1})


EDGES = [(0, 1), (0, 2), (0, 3), (1, 2), (2, 0), (2, 3), (3, 1)]
OUT, IN = (Counter(edge[end] for edge in EDGES) for end in (0, 1))


def saint_draws(sampler: Any, **options: Any) -> list[tuple[int, ...]]:
    data = Data(edge_index=torch.tensor(EDGES).t().contiguous(), n_id=torch.arange(4), num_nodes=4)
    return [tuple(batch.n_id.tolist()) for batch in sampler(data, 1, num_steps=1500, **options)]


def merged(weights: Iterable[tuple[tuple[int, int], float]]) -> dict[Any, float]:
    law: dict[Any, float] = Counter()
    for edge, weight in weights:
        law[tuple(sorted(edge))] += weight
    return law


def test_saint_nodes(module: ModuleType) -> None:
    assert_follows(saint_draws(module.GraphSAINTNodeSampler), {(v,): OUT[v] for v in range(4)})


def test_saint_edges(module: ModuleType) -> None:
    law = merged(((u, v), IN[u] + OUT[v]) for u, v in EDGES)
    assert_follows(saint_draws(module.GraphSAINTEdgeSampler), law)


def test_saint_walks(module: ModuleType) -> None:
    law = merged(((u, v), 1 / OUT[u]) for u, v in EDGES)
    assert_follows(saint_draws(module.GraphSAINTRandomWalkSampler, walk_length=1), law)
