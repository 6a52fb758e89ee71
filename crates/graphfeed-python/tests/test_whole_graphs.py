"""`DataLoader` against PyG's, which needs no extension."""

import pickle
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
import torch
from torch.utils.data import ConcatDataset, Subset
from torch_geometric import loader as theirs
from torch_geometric.data import Batch, Data, HeteroData, InMemoryDataset

from graphfeed import pyg
from graphs import CITES, WRITES, epoch, fields, molecules, random_edges

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:This process")


class Pair(Data):
    """Two graphs in one, as in PyG's guide to batching."""

    def __inc__(self, key: str, value: Any, *args: Any) -> Any:
        return len(self[f"x_{key[-1]}"]) if "index" in key else 0

    def __cat_dim__(self, key: str, value: Any, *args: Any) -> Any:
        return {"stacked": None, "middle": 1}.get(key, super().__cat_dim__(key, value, *args))


class Stored(InMemoryDataset):
    def __init__(self, graphs: list[Any], transform: Any = None) -> None:
        super().__init__(None, transform)
        self.data, self.slices = self.collate(graphs)


def pair(nodes: int) -> Pair:
    return Pair(
        x_s=torch.randn(nodes, 2),
        x_t=torch.randn(3, 2),
        edge_index_s=random_edges(nodes, nodes, 4),
        edge_index_t=random_edges(3, 3, nodes).int(),
        stacked=torch.randn(2, 3),
        middle=torch.randn(2, nodes, 3),
        num_nodes=nodes + 3,
    )


def typed(papers: int) -> HeteroData:
    graph = HeteroData(y=torch.randn(1))
    graph["paper"].x, graph["author"].num_nodes = torch.randn(papers, 2), papers % 3 + 1
    graph["paper"].year, graph["author"].age = torch.arange(papers), torch.ones(papers % 3 + 1)
    graph[CITES].edge_index = random_edges(papers, papers, papers - 1)
    graph[CITES].edge_attr = torch.randn(papers - 1)
    return graph


def bipartite(papers: int) -> HeteroData:
    graph = typed(papers)
    graph[WRITES].edge_index = random_edges(graph["author"].num_nodes, papers, 5)
    return graph


def every_kind(nodes: int) -> Data:
    return Data(
        pos=torch.randn(3, nodes).t(),
        x=torch.empty(nodes, 0),
        face=torch.randint(nodes, (3, 2)),
        half_=torch.randn(nodes, 3).bfloat16(),
        mask=torch.rand(nodes) < 0.5,
        scalar=torch.tensor(1j * nodes),
        motif_batch=torch.arange(nodes) // 2,
        root_index=nodes - 1,
        weight=nodes / 3,
        flag=nodes % 2 == 0,
        name=f"graph {nodes}",
        tags=list(range(nodes - 1)),
    )


def of_sizes(make: Callable[[int], Any]) -> Callable[[], list[Any]]:
    return lambda: [make(nodes) for nodes in range(1, 12)]


def assert_same(dataset: Any, **options: Any) -> pyg.DataLoader:
    ours = pyg.DataLoader(dataset, **options)
    expected = list(theirs.DataLoader(dataset, **options | {"num_workers": 0}))
    assert len(ours) == len(expected)
    for batch, other in zip(ours, expected, strict=True):
        assert type(batch) is type(other)
        assert list(fields(batch).items()) == list(fields(other).items())
        assert (batch.num_graphs, repr(batch)) == (other.num_graphs, repr(other))
        restored = pickle.loads(pickle.dumps(batch)).to_data_list()
        assert list(map(fields, restored)) == list(map(fields, other.to_data_list()))
    return ours


PACKED: dict[str, Callable[[], Any]] = {
    "list": molecules,
    "dataset": lambda: Stored(molecules())[3:].shuffle(),
    "views": lambda: ConcatDataset([Subset(Stored(molecules()), [5, 2, 2]), tuple(molecules())]),
    "no edges": of_sizes(lambda n: Data(torch.randn(n - 1, 2), random_edges(1, 1, 0))),
    "pairs": of_sizes(pair),
    "typed": of_sizes(typed),
    "bipartite": of_sizes(bipartite),
    "every kind": of_sizes(every_kind),
}


@pytest.mark.parametrize("name", PACKED)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"batch_size": 4, "num_workers": 2},
        {"batch_size": 3, "drop_last": True, "follow_batch": ["x_s", "edge_attr", "name"]},
        {"batch_sampler": [[7, 0, 7], [3]], "exclude_keys": ["x", "y"]},
    ],
)
def test_batches_are_pygs(name: str, options: dict[str, Any]) -> None:
    assert assert_same(PACKED[name](), **options).why_unpacked() is None


UNPACKED: dict[str, Callable[[], Any]] = {
    "transform": lambda: Stored(molecules(), lambda graph: graph.update({"y": -graph.y})),
    "dense tensor": of_sizes(lambda n: Data(x=torch.randn(n, 2, requires_grad=True))),
    "type or shape": of_sizes(
        lambda n: Data(x=torch.ones(n, 2).to([torch.int, torch.long][n > 4]))
    ),
    "same attributes": of_sizes(lambda n: Data(torch.ones(n, 2), y=None if n < 5 else n)),
    "of their own": of_sizes(lambda n: Data(torch.ones(n, 2), batch=torch.zeros(n).long())),
    "but holds": of_sizes(lambda n: Data(torch.ones(n, 2), heat_index=torch.ones(n))),
}


@pytest.mark.parametrize("reason", UNPACKED)
def test_what_cannot_be_packed_is_left_to_pyg(reason: str) -> None:
    loader = assert_same(UNPACKED[reason](), batch_size=4)
    assert reason in loader.why_unpacked()
    with pytest.raises(ValueError, match=reason):
        loader.state_dict()


def test_other_items_and_arguments_are_left_to_pyg() -> None:
    graphs = molecules()
    first, labels = next(iter(pyg.DataLoader([(graph, 1) for graph in graphs], 2)))
    assert (fields(first), labels.tolist()) == (fields(Batch.from_data_list(graphs[:2])), [1, 1])
    assert list(pyg.DataLoader([])) == []
    started = assert_same(graphs, batch_size=9, num_workers=1, worker_init_fn=np.random.seed)
    assert "worker_init_fn" in started.why_unpacked()


def test_a_shuffled_epoch_holds_each_graph_once() -> None:
    graphs = molecules()
    loader = pyg.DataLoader(graphs, 4, True)
    seen = [graph for batch in loader for graph in batch.to_data_list()]
    order = [int(graph.y) for graph in seen]
    assert order != sorted(order) == list(range(len(graphs)))
    assert list(map(fields, seen)) == [fields(graphs[index]) for index in order]


def test_a_type_without_attributes_can_be_separated() -> None:
    graphs = [typed(papers) for papers in (3, 4)]
    [batch] = pyg.DataLoader(graphs, 2, exclude_keys=["age"])
    assert [graph["author"].to_dict() for graph in batch.to_data_list()] == [
        {"num_nodes": 1},
        {"num_nodes": 2},
    ]


def test_later_graphs_and_transforms_are_seen() -> None:
    graphs, stored = molecules(), Stored(molecules())
    growing, transformed = pyg.DataLoader(graphs, 99), pyg.DataLoader(stored, 99)
    assert [len(next(iter(loader))) for loader in (growing, transformed)] == [30, 30]
    graphs.append(graphs[0])
    stored.transform = lambda graph: graph.update({"y": -graph.y})
    assert next(iter(growing)).y.flatten().tolist() == [*range(30), 0]
    assert next(iter(transformed)).y.min() == -29


def test_writing_to_a_batch_changes_no_other() -> None:
    loader = pyg.DataLoader(molecules(), 30)
    expected = epoch(loader)
    next(iter(loader)).apply(torch.Tensor.zero_).extra = 1
    assert epoch(loader) == expected
