"""A hand-tuned training step on plain torch. Its batches are made beforehand.

Rows that no target depends on are dropped, and the others padded to multiples of 256, so that
oneDNN keeps its kernels. `embedding_bag` aggregates, forward and backward, and multiplies sparse
features. Adam is fused.
"""

from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

import workload as w
from timing import measure
from training import adam, autocast, byte_dropout, dtype_of, layer_widths
from workload import Ints, Job

PACKAGES = ("torch",)
BATCHES = 4
PADDING = 256


def padded(rows: int) -> int:
    return -(-rows // PADDING) * PADDING


class Bags:
    """A sparse matrix with padded rows and columns, and its transpose."""

    def __init__(self, rows: Ints, columns: Ints, values: Any, shape: tuple[int, int]) -> None:
        self.shape = shape
        self.sides = []
        for groups, members, count in ((rows, columns, shape[0]), (columns, rows, shape[1])):
            order = np.argsort(groups, kind="stable")
            starts = np.searchsorted(groups[order], np.arange(count))
            arrays = (members[order], starts, values[order].astype(np.float32))
            self.sides.append([torch.from_numpy(array) for array in arrays])

    def times(self, side: int, x: Tensor) -> Tensor:
        members, starts, values = self.sides[side]
        if values.dtype != x.dtype:
            values = self.sides[side][2] = values.to(x.dtype)
        return functional.embedding_bag(
            members, x.detach().contiguous(), starts, mode="sum", per_sample_weights=values
        )


class Product(torch.autograd.Function):
    """`embedding_bag`'s own gradient sorts the indices in every step."""

    @staticmethod
    def forward(context: Any, bags: Bags, x: Tensor) -> Tensor:
        context.bags = bags
        return bags.times(0, x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, context.bags.times(1, gradient)


class Sage(nn.Module):
    def __init__(self, inputs: int, outputs: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.own, self.sent = (
            nn.Parameter(torch.randn(inputs, outputs) / (3 * inputs) ** 0.5) for _ in range(2)
        )
        self.bias, self.dtype = nn.Parameter(torch.zeros(outputs)), dtype

    def forward(self, mean: Bags, x: Tensor | Bags) -> Tensor:
        (destinations, sources), (inputs, outputs) = mean.shape, self.own.shape
        if isinstance(x, Bags):
            own, sent = (Product.apply(x, part).to(self.dtype) for part in (self.own, self.sent))
            return Product.apply(mean, sent) + own[:destinations] + self.bias.to(self.dtype)
        own = torch.addmm(self.bias, x[:destinations], self.own)
        if outputs < inputs and sources < 2 * destinations:
            return own.add_(Product.apply(mean, x @ self.sent))
        return torch.addmm(own, Product.apply(mean, x), self.sent)


@dataclass(frozen=True)
class Batch:
    blocks: list[Bags]
    x: Tensor | Bags
    y: Tensor
    size: dict[str, int]


def edges_into(csr: tuple[Ints, Ints], nodes: Ints) -> tuple[Ints, Ints, Ints]:
    """For each edge: its destination's place in `nodes`, its source, and its rank in its row."""
    offsets, sources = csr
    degrees = offsets[nodes + 1] - offsets[nodes]
    rows = np.repeat(np.arange(len(nodes)), degrees)
    ranks = np.arange(len(rows)) - (np.cumsum(degrees) - degrees)[rows]
    return rows, sources[offsets[nodes][rows] + ranks], ranks


def make_batch(
    job: Job, csr: tuple[Ints, Ints], targets: Ints, members: Ints | None, rng: np.random.Generator
) -> Batch:
    """All edges among `members`, if there are any; otherwise neighbours are sampled."""
    nodes, blocks, edges = targets, [], 0
    places = np.empty(job.graph.nodes, dtype=np.int64)
    for fanout in w.FANOUTS:
        rows, sources, ranks = edges_into(csr, nodes)
        if members is None:
            sources, kept = sources[np.argsort(rows + rng.random(len(rows)))], ranks < fanout
        else:
            kept = np.isin(sources, members)
        rows, sources, destinations = rows[kept], sources[kept], len(nodes)
        is_new = np.isin(sources, nodes, invert=True)
        # Members keep their order, in which neighbours lie close together.
        new = (
            np.unique(sources[is_new])
            if members is None
            else members[np.isin(members, sources[is_new])]
        )
        nodes = np.concatenate((nodes, new))
        places[nodes] = np.arange(len(nodes))
        shape = (padded(destinations), padded(len(nodes)))
        blocks.append(Bags(rows, places[sources], 1 / np.bincount(rows)[rows], shape))
        edges += len(rows)
    rows = job.graph.mapped("x")[nodes]
    x: Tensor | Bags
    if job.graph.is_sparse:
        held = np.nonzero(rows)
        x = Bags(held[0], held[1], rows[held], (padded(len(nodes)), rows.shape[1]))
    else:
        x = functional.pad(torch.from_numpy(rows), (0, 0, 0, -len(rows) % PADDING)).to(
            dtype_of(job)
        )
    y = torch.from_numpy(job.graph.mapped("y")[targets])
    return Batch(blocks[::-1], x, y, {"rows": len(nodes), "block_edges": edges})


def train(job: Job, *, clusters: bool) -> dict[str, Any]:
    rng, csr, is_training = np.random.default_rng(0), job.graph.csr(), job.graph.train_mask()

    def draw() -> Batch:
        if not clusters:
            seeds = rng.choice(np.flatnonzero(is_training), w.BATCH_SIZE, replace=False)
            return make_batch(job, csr, seeds, None, rng)
        part = job.graph.cluster_partition()
        chosen = rng.choice(job.graph.cluster_parts, w.PARTS_PER_BATCH, replace=False)
        members = np.concatenate([np.flatnonzero(part == number) for number in chosen])
        return make_batch(job, csr, members[is_training[members]], members, rng)

    layers = nn.ModuleList(Sage(*pair, dtype_of(job)) for pair in layer_widths(job.graph))
    optimizer = adam(layers)

    def step(batch: Batch) -> float:
        x: Any = batch.x
        with autocast(job):
            for layer, block in zip(layers, batch.blocks, strict=True):
                x = layer(block, x)
                x = x if layer is layers[-1] else byte_dropout(x.relu_(), w.DROPOUT)
        loss = functional.cross_entropy(x[: len(batch.y)].float(), batch.y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    batches = cycle([draw() for _ in range(BATCHES)])
    return measure(batches, lambda batch: batch.size, job.seconds, step)


TASKS = {
    "train-cluster": partial(train, clusters=True),
    "train-sage": partial(train, clusters=False),
}
