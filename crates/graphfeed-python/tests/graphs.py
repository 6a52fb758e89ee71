"""Random graphs with repeated edges and loops, and a comparison of whole batches."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData

WRITES = ("author", "writes", "paper")
WRITTEN = ("paper", "rev_writes", "author")
CITES = ("paper", "cites", "paper")


def random_edges(sources: int, destinations: int, count: int) -> Tensor:
    return torch.stack([torch.randint(sources, (count,)), torch.randint(destinations, (count,))])


def plain_graph(nodes: int = 60, edges: int = 170) -> Data:
    """Each node's `x` is its id, and each edge's `edge_attr` its ends. Times have ties."""
    edge_index = random_edges(nodes, nodes, edges)
    return Data(
        x=torch.arange(nodes, dtype=torch.float).repeat(3, 1).t().contiguous(),
        y=torch.arange(nodes) % 7,
        time=torch.randint(20, (nodes,)),
        edge_index=edge_index,
        edge_attr=edge_index.t().contiguous(),
        edge_time=torch.randint(20, (edges,)),
        edge_weight=torch.rand(edges) + 0.1,
        title="shared",
    )


def typed_graph() -> HeteroData:
    """Only papers have times, and only citations have edge times. No edge reaches a venue."""
    data = HeteroData()
    data["paper"].x, data["paper"].time = torch.randn(40, 2), torch.randint(20, (40,))
    data["author"].num_nodes = 25
    data["venue"].x = torch.randn(3, 2)
    data[CITES].edge_index = random_edges(40, 40, 70)
    data[CITES].edge_time = torch.randint(20, (70,))
    data[WRITES].edge_index = random_edges(25, 40, 55)
    data[WRITES].edge_attr = torch.arange(55)
    data[WRITTEN].edge_index = data[WRITES].edge_index.flip(0)
    return data


def molecules() -> list[Data]:
    """Small graphs in OGB's form. Each one's `y` is its place, and some have no edges."""
    sizes = torch.randint(1, 9, (30,)).tolist()
    return [
        Data(
            x=torch.randint(9, (nodes, 3)),
            edge_index=random_edges(nodes, nodes, 2 * nodes - 2),
            edge_attr=torch.randint(4, (2 * nodes - 2, 2)),
            y=torch.tensor([[place]]),
            num_nodes=nodes,
        )
        for place, nodes in enumerate(sizes)
    ]


def fields(batch: Any) -> dict[Any, Any]:
    """Every field of every store, as plain values with their types."""

    def plain(value: Any) -> Any:
        return (value.dtype, value.shape, value.tolist()) if isinstance(value, Tensor) else value

    return {
        (store._key, key): plain(value) for store in batch.stores for key, value in store.items()
    }


def epoch(loader: Any, seed: int = 0) -> list[dict[Any, Any]]:
    torch.manual_seed(seed)
    return [fields(batch) for batch in loader]


def pairs(edge_index: Tensor) -> list[tuple[int, int]]:
    return [(source, destination) for source, destination in edge_index.t().tolist()]
