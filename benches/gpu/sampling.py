"""The peers' batches, drawn on the GPU in plain torch.

Every tensor has a fixed size and ends in padding, so that a draw can be captured as a CUDA graph
and replayed in one launch. Node number `Graph.nodes` is the padding: it has no edges and no label.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

FANOUTS = [15, 10, 5]
BATCH_SIZE = 1024
PARTS_PER_BATCH = 32


class Graph:
    """A symmetric graph on the device, with its edges in compressed rows."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        def load(name: str) -> Tensor:
            return torch.from_numpy(np.load(folder / f"{name}.npy")).to(device)

        x, y, (rows, columns) = load("x").float(), load("y").long(), load("edge_index").long()
        self.device, self.nodes, self.train = device, len(x), load("train_idx").long()
        self.x, self.y = torch.cat([x, x[:1]]), torch.cat([y, y[:1]])
        self.is_train = torch.zeros(len(self.x), device=device).index_fill_(0, self.train, 1)
        self.degrees = torch.bincount(rows, minlength=len(self.x))
        self.starts = self.degrees.cumsum(0) - self.degrees
        self.neighbors = torch.cat([columns[rows.argsort(stable=True)], columns[:1]])

    def range(self, count: int) -> Tensor:
        return torch.arange(count, device=self.device)


@dataclass
class Block:
    """A layer's edges, by target. Those past `counts[1]` are padding, in the last row."""

    offsets: Tensor
    targets: Tensor
    sources: Tensor
    counts: Tensor
    """The rows and the edges that are no padding."""

    @staticmethod
    def of(targets: Tensor, sources: Tensor, is_kept: Tensor, rows: Tensor, room: int) -> "Block":
        """`rows` marks the rows that are no padding, and `room` is the most edges."""
        kept = torch.nonzero_static(is_kept, size=room)[:, 0]
        is_edge = kept >= 0
        targets = torch.where(is_edge, targets[kept], len(rows) - 1)
        offsets = torch._convert_indices_from_coo_to_csr(targets, len(rows))
        counts = torch.stack([rows.sum(), is_edge.sum()])
        return Block(offsets, targets, sources[kept] * is_edge, counts)


@dataclass
class Batch:
    nodes: Tensor
    """The first layer's targets."""
    blocks: list[Block]
    """The first layer's come first."""


def ranges(starts: Tensor, lengths: Tensor, room: int) -> tuple[Tensor, Tensor, Tensor]:
    """The ranges end to end: each place's range, its value, and whether it is no padding."""
    ends, places = lengths.cumsum(0), torch.arange(room, device=starts.device)
    owners = torch.searchsorted(ends, places, right=True).clamp_(max=len(ends) - 1)
    is_inside = places < ends[-1]
    return owners, ((starts + lengths - ends)[owners] + places) * is_inside, is_inside


class Sampler:
    """`room` bounds the tensors' sizes. `fit` brings it down to what batches need."""

    is_symmetric = False
    """Whether all layers share one block, whose sources are the batch's rows. If not, the first
    layer's sources are the graph's nodes, which saves numbering them and gathering their rows."""

    def __init__(self, graph: Graph, items: Tensor, size: int, room: list[int]) -> None:
        self.graph, self.items, self.size, self.room = graph, items, size, room

    def draw(self, items: Tensor) -> Batch:
        raise NotImplementedError

    def needs(self, batch: Batch) -> list[int]:
        raise NotImplementedError

    def epochs(self) -> Iterator[Tensor]:
        while True:
            order = self.items[torch.randperm(len(self.items), device=self.items.device)]
            yield from order[: len(order) - len(order) % self.size].split(self.size)

    def fit(self, draws: int) -> float:
        """Returns a batch's mean edges. The rare batch that outgrows the room is cut short."""
        needs, edges = [], 0
        for _, items in zip(range(draws), self.epochs(), strict=False):
            batch = self.draw(items)
            needs.append(self.needs(batch))
            edges += sum(int(block.counts[1]) for block in batch.blocks)
        self.room = [max(sizes) + 1 for sizes in zip(*needs, strict=True)]
        return edges / draws


class Neighbors(Sampler):
    """As in graphfeed and DGL, each hop draws anew for every node so far.

    A node's edges are cut into as many runs as the fan-out, and one is drawn from each. That is
    as many distinct edges as a uniform draw gives, for less work.
    """

    def __init__(self, graph: Graph) -> None:
        room, rows = [], BATCH_SIZE
        for fanout in FANOUTS:
            room += [rows, rows * fanout]
            rows = min(rows * (fanout + 1), len(graph.x))
        super().__init__(graph, graph.train, BATCH_SIZE, room)

    def needs(self, batch: Batch) -> list[int]:
        return [count for block in batch.blocks[::-1] for count in block.counts.tolist()]

    def draw(self, items: Tensor) -> Batch:
        graph, nodes, blocks = self.graph, items, []
        for hop, fanout in enumerate(FANOUTS):
            bounds = graph.degrees[nodes, None] * graph.range(fanout + 1) // fanout
            lengths, is_node = bounds.diff(), nodes < graph.nodes
            within = (torch.rand(lengths.shape, device=graph.device) * lengths).long()
            sources = graph.neighbors[graph.starts[nodes, None] + bounds[:, :-1] + within].flatten()
            is_drawn = lengths.flatten() > 0
            targets = graph.range(len(sources)) // fanout
            if hop + 1 < len(FANOUTS):
                nodes, sources = self.number(nodes, sources, is_drawn, self.room[2 * hop + 2])
            blocks.append(Block.of(targets, sources, is_drawn, is_node, self.room[2 * hop + 1]))
        return Batch(nodes, blocks[::-1])

    def number(
        self, old: Tensor, sources: Tensor, is_drawn: Tensor, room: int
    ) -> tuple[Tensor, Tensor]:
        """The old nodes followed by the new, and each source's place among them."""
        graph = self.graph
        is_new = torch.zeros(len(graph.x), dtype=torch.bool, device=graph.device)
        is_new.index_fill_(0, torch.where(is_drawn, sources, old[0]), True)
        is_new.index_fill_(0, old, False)
        new = torch.nonzero_static(is_new, size=room, fill_value=graph.nodes)[:, 0]
        places, count = graph.range(room), (old < graph.nodes).sum()
        nodes = torch.where(
            places < count, old[places.clamp(max=len(old) - 1)], new[places - count]
        )
        return nodes, torch.zeros_like(graph.y).index_copy_(0, nodes, places)[sources]


class Clusters(Sampler):
    """Some parts of a partition, with every edge between them."""

    is_symmetric = True

    def __init__(self, graph: Graph, parts: Tensor) -> None:
        self.order, self.sizes = parts.argsort(), torch.bincount(parts)
        self.starts = self.sizes.cumsum(0) - self.sizes
        ends = torch.zeros_like(self.sizes).index_add_(0, parts, graph.degrees[:-1])
        nodes, edges = (int(each.max()) * PARTS_PER_BATCH for each in (self.sizes, ends))
        super().__init__(graph, graph.range(len(ends)), PARTS_PER_BATCH, [nodes, edges, edges])

    def needs(self, batch: Batch) -> list[int]:
        return [*batch.blocks[0].counts.tolist(), int(self.graph.degrees[batch.nodes].sum())]

    def draw(self, items: Tensor) -> Batch:
        graph, (rows, edges, candidates) = self.graph, self.room
        _, members, is_node = ranges(self.starts[items], self.sizes[items], rows)
        nodes = torch.where(is_node, self.order[members], graph.nodes)
        places = torch.full_like(graph.y, -1).index_copy_(0, nodes, graph.range(rows))
        targets, ids, is_edge = ranges(graph.starts[nodes], graph.degrees[nodes], candidates)
        sources = places[graph.neighbors[ids]]
        return Batch(nodes, [Block.of(targets, sources, is_edge & (sources >= 0), is_node, edges)])
