"""DGL's GraphBolt pipeline with 32-bit ids. It has no cluster or GraphSAINT sampler.

`--variant stock-gather` reads features through GraphBolt's own gather.
"""

from functools import partial
from typing import Any

import dgl
import torch
from dgl import graphbolt as gb

from dgl_models import make_trainer
from timing import measure
from training import loader_options, tensor
from typed_graph import FANOUTS as TYPED_FANOUTS
from typed_graph import NODE_TYPES, TypedGraph, hop_fanouts
from workload import BATCH_SIZE, FANOUTS, Job

PACKAGES = ("dgl", "torch")


class SelectedFeature(gb.TorchBasedFeature):
    """Gathers with `torch.index_select`, as the other peers do."""

    def read(self, ids: torch.Tensor | None = None) -> torch.Tensor:
        values = super().read()
        return values if ids is None else values.index_select(0, ids)


def load(job: Job) -> gb.FusedCSCSamplingGraph:
    return gb.fused_csc_sampling_graph(*(torch.from_numpy(a).int() for a in job.graph.csr()))


def make_loader(job: Job, *, fields: bool) -> gb.DataLoader:
    graph = load(job)
    seeds = tensor(job.graph, "train_idx")
    items = gb.ItemSet((seeds.int(), tensor(job.graph, "y")[seeds]), names=("seeds", "labels"))
    pipe = gb.ItemSampler(items, batch_size=BATCH_SIZE, shuffle=True, drop_last=True)
    pipe = pipe.sample_neighbor(graph, list(FANOUTS[::-1]))
    return with_features(job, pipe, fields=fields)


def with_features(job: Job, pipe: Any, *, fields: bool) -> gb.DataLoader:
    # Workers run the stages before `fetch_feature`, so it is needed even with no features.
    kind = gb.TorchBasedFeature if job.variant == "stock-gather" else SelectedFeature
    store = gb.BasicFeatureStore(
        {("node", None, "x"): kind(tensor(job.graph, "x"))} if fields else {}
    )
    pipe = pipe.fetch_feature(store, node_feature_keys=["x"] if fields else None)
    return gb.DataLoader(pipe, **loader_options(job))


def size(batch: gb.MiniBatch) -> dict[str, int]:
    edges = sum(len(hop.sampled_csc.indices) for hop in batch.sampled_subgraphs)
    return {"nodes": len(batch.input_nodes), "edges": edges}


def neighbor(job: Job, *, fields: bool, train: bool = False) -> dict[str, Any]:
    trainer = make_trainer(job)

    def step(batch: gb.MiniBatch) -> float:
        return trainer.step(batch.blocks, batch.node_features["x"], batch.labels, slice(None))

    return measure(make_loader(job, fields=fields), size, job.seconds, step if train else None)


def link(job: Job, *, fields: bool) -> dict[str, Any]:
    graph, pairs = load(job), tensor(job.graph, "edge_index").int().T.contiguous()
    items = gb.ItemSet(pairs, names="seeds")
    pipe = gb.ItemSampler(items, batch_size=BATCH_SIZE, shuffle=True, drop_last=True)
    pipe = pipe.sample_uniform_negative(graph, 1).sample_neighbor(graph, list(FANOUTS[::-1]))
    pipe = pipe.transform(partial(gb.exclude_seed_edges, include_reverse_edges=True))
    return measure(with_features(job, pipe, fields=fields), size, job.seconds)


def typed_size(batch: gb.MiniBatch) -> dict[str, int]:
    hops = (hop.sampled_csc.values() for hop in batch.sampled_subgraphs)
    edges = sum(len(relation.indices) for hop in hops for relation in hop)
    return {"nodes": sum(map(len, batch.input_nodes.values())), "edges": edges}


def typed(job: Job, *, fields: bool) -> dict[str, Any]:
    data = TypedGraph(job.graph)
    edges = {key: tuple(map(torch.from_numpy, data.edges(key[0], key[2]))) for key in TYPED_FANOUTS}
    counts = {name: data.count(name) for name in NODE_TYPES}
    graph = gb.from_dglgraph(dgl.heterograph(edges, counts, idtype=torch.int32))
    graph.node_type_offset = graph.node_type_offset.int()
    order = sorted(graph.edge_type_to_id, key=graph.edge_type_to_id.get)
    fanouts = [
        torch.tensor([hop[gb.etype_str_to_tuple(name)] for name in order]) for hop in hop_fanouts()
    ]
    seeds = torch.from_numpy(data.seeds())
    labels = torch.from_numpy(data.values("y", "paper"))[seeds]
    items = gb.ItemSetDict({"paper": gb.ItemSet((seeds.int(), labels), names=("seeds", "labels"))})
    pipe = gb.ItemSampler(items, batch_size=BATCH_SIZE, shuffle=True, drop_last=True)
    kind = gb.TorchBasedFeature if job.variant == "stock-gather" else SelectedFeature
    types = NODE_TYPES if fields else ()
    store = gb.BasicFeatureStore(
        {("node", name, "x"): kind(torch.from_numpy(data.values("x", name))) for name in types}
    )
    keys = {name: ["x"] for name in types} or None
    pipe = pipe.sample_neighbor(graph, fanouts).fetch_feature(store, node_feature_keys=keys)
    return measure(gb.DataLoader(pipe, **loader_options(job)), typed_size, job.seconds)


TASKS = {
    "neighbor": partial(neighbor, fields=False),
    "neighbor-load": partial(neighbor, fields=True),
    "train-sage": partial(neighbor, fields=True, train=True),
    "link": partial(link, fields=False),
    "link-load": partial(link, fields=True),
    "typed": partial(typed, fields=False),
    "typed-load": partial(typed, fields=True),
}
