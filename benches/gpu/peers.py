"""Two peers that train mean-GraphSAGE layers on the batches of `sampling.py`.

Both keep the graph and its features on the GPU, use fused Adam, and never wait for a loss.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric.nn import SAGEConv

from sampling import FANOUTS, Batch, Block, Graph, Sampler

HIDDEN = 256
DROPOUT = 0.5
LEARNING_RATE = 0.003

T = TypeVar("T")


def replayed(work: Callable[[Tensor], T], sampler: Sampler) -> Iterator[T]:
    """What `work` makes of each batch's items. On a GPU it is one launch of a CUDA graph, which
    overwrites its last result."""
    epochs = sampler.epochs()
    if sampler.graph.device.type != "cuda":
        yield from map(work, epochs)
    items, stream, graph = next(epochs).clone(), torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            work(items)
    with torch.cuda.graph(graph, stream=stream):
        result = work(items)
    for chosen in epochs:
        items.copy_(chosen)
        graph.replay()
        yield result


class Model:
    def __init__(self, graph: Graph, layer: Callable[[int, int], Any], captured: bool) -> None:
        widths = [graph.x.size(1), *[HIDDEN] * (len(FANOUTS) - 1), int(graph.y.max()) + 1]
        self.graph = graph
        self.layers = torch.nn.ModuleList(layer(*pair) for pair in pairwise(widths))
        self.optimizer = torch.optim.Adam(
            self.layers.to(graph.device).parameters(),
            lr=LEARNING_RATE,
            fused=True,
            capturable=captured and graph.device.type == "cuda",
        )

    def step(self, nodes: Tensor, apply: Callable[[int, Any, Tensor], Tensor]) -> Tensor:
        """`apply` takes a layer's number, the layer and its input. Returns the loss."""
        x = self.graph.x[nodes]
        for index, layer in enumerate(self.layers):
            x = apply(index, layer, x)
            if layer is not self.layers[-1]:
                x = functional.dropout(x.relu_(), DROPOUT)
        nodes = nodes[: len(x)]
        losses = functional.cross_entropy(x, self.graph.y[nodes], reduction="none")
        is_target = self.graph.is_train[nodes]
        loss = losses @ is_target / is_target.sum().clamp(min=1)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss.detach()


def unpadded(sampler: Sampler) -> Iterator[Batch]:
    """A batch is drawn a step early, so that reading its sizes does not empty the GPU's queue."""

    def copied(batch: Batch) -> tuple[Batch, Tensor, Any]:
        blocks = [Block(*map(torch.clone, vars(block).values())) for block in batch.blocks]
        counts = torch.stack([block.counts for block in blocks]).to("cpu", non_blocking=True)
        arrival = torch.cuda.current_stream().record_event() if batch.nodes.is_cuda else None
        return Batch(batch.nodes.clone(), blocks), counts, arrival

    for (batch, counts, arrival), _ in pairwise(map(copied, replayed(sampler.draw, sampler))):
        if arrival:
            arrival.synchronize()
        for block, (rows, edges) in zip(batch.blocks, counts.tolist(), strict=True):
            block.offsets = block.offsets[: rows + 1].clamp(max=edges)
            block.targets, block.sources = block.targets[:edges], block.sources[:edges]
        yield Batch(batch.nodes[: len(batch.blocks[0].offsets) - 1], batch.blocks)


def geometric(sampler: Sampler, compressed: bool) -> Iterator[Tensor]:
    """PyTorch Geometric's `SAGEConv`, on compressed rows or on a list of edges."""
    model = Model(sampler.graph, SAGEConv, captured=False)

    def edges_of(block: Block, sources: int) -> Tensor:
        if not compressed:
            return torch.stack([block.sources, block.targets])
        ones = torch.ones(len(block.sources), device=block.sources.device)
        shape = (len(block.offsets) - 1, sources)
        return torch.sparse_csr_tensor(block.offsets, block.sources, ones, shape)

    def step(batch: Batch) -> Tensor:
        if sampler.is_symmetric:
            edges = edges_of(batch.blocks[0], len(batch.nodes))
            return model.step(batch.nodes, lambda _, layer, x: layer(x, edges))

        def apply(index: int, layer: Any, x: Tensor) -> Tensor:
            block, sources = batch.blocks[index], x if index else sampler.graph.x
            return layer((sources, x[: len(block.offsets) - 1]), edges_of(block, len(sources)))

        return model.step(batch.nodes, apply)

    return map(step, unpadded(sampler))


class Means:
    """A block's weights, 0 in its padding, for the product with it and with its transpose."""

    def __init__(self, block: Block, is_symmetric: bool) -> None:
        is_edge = torch.arange(len(block.sources), device=block.sources.device) < block.counts[1]
        shares = 1 / block.offsets.clamp(max=block.counts[1]).diff().clamp(min=1)
        self.block, self.weights = block, shares[block.targets] * is_edge
        self.reversed = shares[block.sources] * is_edge if is_symmetric else None

    def product(self, weights: Tensor, x: Tensor) -> Tensor:
        offsets, sources = self.block.offsets, self.block.sources
        return torch.sparse_csr_tensor(offsets, sources, weights, (len(offsets) - 1, len(x))) @ x


class Join(torch.autograd.Function):
    """`[x, A sources]`. PyTorch's own gradient would sort the edges by source in each layer."""

    @staticmethod
    def forward(context: Any, x: Tensor, table: Tensor | None, means: Means) -> Tensor:
        context.means, context.rows = means, len(x)
        aggregates = means.product(means.weights, x if table is None else table)
        return torch.cat([x[: len(aggregates)], aggregates], 1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        means, (own, aggregates) = context.means, gradient.chunk(2, 1)
        if means.reversed is not None:
            return means.product(means.reversed, aggregates.contiguous()).add_(own), None, None
        messages = aggregates[means.block.targets].mul_(means.weights[:, None])
        to_x = functional.pad(own, (0, 0, 0, context.rows - len(own)))
        return to_x.index_add_(0, means.block.sources, messages), None, None


def captured(sampler: Sampler) -> Iterator[Tensor]:
    """Layers written for this job, with the draw and the whole step in one CUDA graph."""
    model = Model(sampler.graph, lambda ins, outs: torch.nn.Linear(2 * ins, outs), captured=True)

    def step(items: Tensor) -> Tensor:
        batch = sampler.draw(items)
        means = [Means(block, sampler.is_symmetric) for block in batch.blocks]

        def apply(index: int, layer: Any, x: Tensor) -> Tensor:
            table = None if index or sampler.is_symmetric else sampler.graph.x
            return layer(Join.apply(x, table, means[index % len(means)]))

        return model.step(batch.nodes, apply)

    return replayed(step, sampler)


PEERS: dict[str, Callable[[Sampler], Iterator[Tensor]]] = {
    "PyG, compressed rows": lambda sampler: geometric(sampler, compressed=True),
    "PyG, edge list": lambda sampler: geometric(sampler, compressed=False),
    "torch, one CUDA graph": captured,
}
