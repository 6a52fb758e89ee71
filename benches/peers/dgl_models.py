"""The trainers of peer_dgl.py, from DGL's own layers where it has them."""

from typing import Any

import dgl
import torch
from dgl.nn import GATConv, GATv2Conv, GraphConv, HeteroGraphConv, SAGEConv
from torch import Tensor, nn
from torch.nn import functional

from training import Trainer, dtype_of, layer_widths
from typed_graph import FANOUTS, NODE_TYPES
from workload import HEADS, HIDDEN, Job


def padded_nonzeros(x: Tensor) -> Tensor:
    """Each row's columns and values, padded with zeros, to be gathered as features are."""
    values, columns = x.abs().topk(int(x.count_nonzero(1).max()))
    return torch.stack((columns.float() * (values > 0), x.gather(1, columns)), 1)


class BagSage(nn.Module):
    """A mean SAGE layer on `padded_nonzeros`, whose product is an `embedding_bag`."""

    def __init__(self, inputs: int, outputs: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(inputs, 2 * outputs) / inputs**0.5)
        self.bias, self.dtype = nn.Parameter(torch.zeros(outputs)), dtype

    def forward(self, graph: dgl.DGLGraph, x: Tensor) -> Tensor:
        is_held = x[:, 1] != 0
        ends = functional.pad(is_held.sum(1).cumsum(0), (1, 0))
        columns, values = x[:, 0][is_held].long(), x[:, 1][is_held]
        both = functional.embedding_bag(
            columns, self.weight, ends[:-1], mode="sum", per_sample_weights=values
        )
        own, sent = both.to(self.dtype).chunk(2, 1)
        means = dgl.ops.copy_u_mean(graph, sent.contiguous())
        return own[: len(means)] + means + self.bias


class Rgcn(nn.Module):
    """Each relation's mean with weights of its own, plus each node's own row."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        options = {"norm": "right", "bias": False, "allow_zero_in_degree": True}
        self.relations = HeteroGraphConv(
            {name: GraphConv(inputs, outputs, **options) for _, name, _ in FANOUTS}
        )
        self.own = nn.ModuleDict({name: nn.Linear(inputs, outputs) for name in NODE_TYPES})

    def forward(self, block: dgl.DGLGraph, x: dict[str, Tensor]) -> dict[str, Tensor]:
        sums = self.relations(block, x)
        counts = {name: block.num_dst_nodes(name) for name in NODE_TYPES}
        return {
            name: self.own[name](x[name][:count]) + sums.get(name, 0)
            for name, count in counts.items()
            if count
        }


def call(layer: nn.Module, graph: dgl.DGLGraph, x: Any) -> Any:
    return layer(graph, x)


def attend(layer: nn.Module, graph: dgl.DGLGraph, x: Tensor) -> Tensor:
    """Autocast leaves the attention's weights in f32, and DGL's kernels take only one type."""
    weights = {name: weight.to(x.dtype) for name, weight in layer.named_parameters()}
    return torch.func.functional_call(layer, weights, (graph, x)).flatten(1)


def make_trainer(job: Job, model: str = "sage") -> Trainer:
    widths = layer_widths(job.graph, HIDDEN if model == "link" else None)
    if model == "rgcn":
        return Trainer(job, [Rgcn(*pair) for pair in widths], call)
    if model.startswith("gat"):
        kind = GATConv if model == "gat" else GATv2Conv
        layers = [kind(inputs, outputs // HEADS, HEADS) for inputs, outputs in widths[:-1]]
        layers.append(kind(*widths[-1], 1))
        return Trainer(job, layers, attend)
    layers = [SAGEConv(*pair, "mean") for pair in widths]
    if job.variant == "bag":
        layers[0] = BagSage(*widths[0], dtype_of(job))
    return Trainer(job, layers, call, layer_norm=model == "cluster_gcn")
