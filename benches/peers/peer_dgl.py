"""DGL through `dgl.dataloading`.

`--variant bag` holds the features as their nonzeros, and multiplies them with `embedding_bag`.
"""

import pickle
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import dgl
import numpy as np
import torch
from dgl import dataloading
from torch.nn import functional

import workload as w
from dgl_models import make_trainer, padded_nonzeros
from timing import endless, learning_curve, measure, measure_items, measure_once
from training import dtype_of, features, loader_options, tensor
from typed_graph import FANOUTS as TYPED_FANOUTS
from typed_graph import NODE_TYPES, TypedGraph, hop_fanouts
from workload import Job

PACKAGES = ("dgl", "torch")
FIELDS = ["x", "y", "train_mask"]


def load(job: Job, layout: str, *, fields: bool) -> dgl.DGLGraph:
    """Ids stay 64-bit: with 32-bit ids the fused sampler returns far too few nodes."""
    offsets, neighbours = map(torch.from_numpy, job.graph.csr())
    edge_ids = torch.empty(0, dtype=torch.int64)
    graph = dgl.graph((layout, (offsets, neighbours, edge_ids)), num_nodes=job.graph.nodes)
    if fields:
        is_bag = job.variant == "bag"
        graph.ndata["x"] = padded_nonzeros(tensor(job.graph, "x")) if is_bag else features(job)
        graph.ndata["y"] = tensor(job.graph, "y")
        graph.ndata["train_mask"] = torch.from_numpy(job.graph.train_mask())
    return graph


def make_loader(
    job: Job, graph: dgl.DGLGraph, items: Any, sampler: Any, batch_size: int
) -> Iterator[Any]:
    options = {"batch_size": batch_size, "shuffle": True, "drop_last": True}
    return endless(dataloading.DataLoader(graph, items, sampler, **options, **loader_options(job)))


def block_sizes(batch: Any) -> dict[str, int]:
    *_, blocks = batch
    return {"nodes": blocks[0].num_src_nodes(), "edges": sum(b.num_edges() for b in blocks)}


def with_inputs(batch: Any) -> tuple[Any, ...]:
    """Read the features on the clock, since DGL may otherwise gather them lazily."""
    *_, blocks = batch
    return blocks[0].srcdata["x"], blocks[-1].dstdata["y"], blocks


def with_fields(graph: dgl.DGLGraph) -> tuple[Any, ...]:
    return graph, *(graph.ndata[name] for name in FIELDS)


def neighbor(job: Job, *, fields: bool, train: bool = False) -> dict[str, Any]:
    prefetch = {"prefetch_node_feats": ["x"], "prefetch_labels": ["y"]} if fields else {}
    sampler = dataloading.NeighborSampler(w.FANOUTS[::-1], **prefetch)
    graph = load(job, "csc", fields=fields)
    loader = make_loader(job, graph, tensor(job.graph, "train_idx"), sampler, w.BATCH_SIZE)
    trainer = make_trainer(job)

    def step(batch: Any) -> float:
        x, y, blocks = batch
        return trainer.step(blocks, x, y, slice(None))

    batches = map(with_inputs, loader) if fields else loader
    return measure(batches, block_sizes, job.seconds, step if train else None)


def link(job: Job, *, fields: bool, train: bool = False) -> dict[str, Any]:
    graph = load(job, "csc", fields=fields)
    graph.create_formats_()
    # Edge ids follow the sorted (destination, source), so sorting by source lists their reverses.
    reverses = torch.from_numpy(np.argsort(job.graph.mapped("edge_index")[1], kind="stable"))
    prefetch = {"prefetch_node_feats": ["x"]} if fields else {}
    sampler = dataloading.as_edge_prediction_sampler(
        dataloading.NeighborSampler(w.FANOUTS[::-1], **prefetch),
        exclude="reverse_id",
        reverse_eids=reverses,
        negative_sampler=dataloading.negative_sampler.Uniform(1),
    )
    loader = make_loader(job, graph, torch.arange(graph.num_edges()), sampler, w.BATCH_SIZE)
    trainer = make_trainer(job, "link")

    def step(batch: Any) -> float:
        x, _, positives, negatives, blocks = batch
        rows = trainer.forward(blocks, x)
        scores = [dgl.ops.u_dot_v(pairs, rows, rows).float() for pairs in (positives, negatives)]
        return trainer.descend(-functional.logsigmoid(torch.cat((scores[0], -scores[1]))).mean())

    batches = ((batch[-1][0].srcdata["x"], *batch) for batch in loader) if fields else loader
    return measure(batches, block_sizes, job.seconds, step if train else None)


def typed(job: Job, *, fields: bool, train: bool = False) -> dict[str, Any]:
    data = TypedGraph(job.graph)
    edges = {key: tuple(map(torch.from_numpy, data.edges(key[0], key[2]))) for key in TYPED_FANOUTS}
    graph = dgl.heterograph(edges, {name: data.count(name) for name in NODE_TYPES}).formats("csc")
    prefetch = {}
    if fields:
        for name in NODE_TYPES:
            graph.nodes[name].data["x"] = torch.from_numpy(data.values("x", name)).to(dtype_of(job))
        graph.nodes["paper"].data["y"] = torch.from_numpy(data.values("y", "paper"))
        prefetch = {
            "prefetch_node_feats": {name: ["x"] for name in NODE_TYPES},
            "prefetch_labels": {"paper": ["y"]},
        }
    sampler = dataloading.NeighborSampler(hop_fanouts(), **prefetch)
    seeds = {"paper": torch.from_numpy(data.seeds())}
    loader = make_loader(job, graph, seeds, sampler, w.BATCH_SIZE)
    trainer = make_trainer(job, "rgcn")

    def step(batch: Any) -> float:
        x, y, blocks = batch
        scores = trainer.forward(blocks, x)["paper"].float()
        return trainer.descend(functional.cross_entropy(scores, y["paper"]))

    batches = map(with_inputs, loader) if fields else loader
    return measure(batches, block_sizes, job.seconds, step if train else None)


def subgraph_size(batch: Any) -> dict[str, int]:
    graph, *_ = batch
    return {"nodes": graph.num_nodes(), "edges": graph.num_edges()}


def cluster_sampler(job: Job, graph: dgl.DGLGraph) -> dataloading.ClusterGCNSampler:
    """Hand the shared partition over in the sampler's own cache format."""
    part, parts = job.graph.cluster_partition(), job.graph.cluster_parts
    offsets = torch.from_numpy(np.cumsum([0, *np.bincount(part, minlength=parts)]))
    members = torch.from_numpy(np.argsort(part, kind="stable"))
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder) / "partition.pkl"
        cache.write_bytes(pickle.dumps((offsets, members)))
        return dataloading.ClusterGCNSampler(
            graph, parts, cache_path=str(cache), prefetch_ndata=FIELDS
        )


def cluster(job: Job, *, model: str = "", curve: bool = False) -> dict[str, Any]:
    graph = load(job, "csr", fields=True)
    parts = torch.arange(job.graph.cluster_parts)
    loader = make_loader(job, graph, parts, cluster_sampler(job, graph), w.PARTS_PER_BATCH)
    trainer = make_trainer(job, model)

    def step(batch: Any) -> float:
        subgraph, x, y, train_mask = batch
        subgraph = subgraph.add_self_loop() if model.startswith("gat") else subgraph
        return trainer.step([subgraph] * len(w.FANOUTS), x, y, train_mask)

    batches = map(with_fields, loader)
    if not curve:
        return measure(batches, subgraph_size, job.seconds, step if model else None)
    graph.create_formats_()
    steps, val = len(parts) // w.PARTS_PER_BATCH, tensor(job.graph, "val_idx")

    def validate() -> float:
        is_right = trainer.predict(graph, graph.ndata["x"]) == graph.ndata["y"]
        return is_right[val].float().mean().item()

    return learning_curve(lambda: list(map(step, islice(batches, steps))), validate, job.seconds)


def predict(job: Job) -> dict[str, Any]:
    graph = load(job, "csc", fields=True)
    return measure_once(partial(make_trainer(job).predict, graph, graph.ndata["x"]))


def saint(job: Job) -> dict[str, Any]:
    budget = (w.SAINT_ROOTS, w.SAINT_LENGTH)
    sampler = dataloading.SAINTSampler("walk", budget, prefetch_ndata=FIELDS)
    loader = make_loader(job, load(job, "csr", fields=True), torch.arange(10_000), sampler, 1)
    return measure(map(with_fields, loader), subgraph_size, job.seconds)


def walk(job: Job, *, biased: bool) -> dict[str, Any]:
    graph = load(job, "csr", fields=False)

    def make() -> torch.Tensor:
        roots = torch.randint(graph.num_nodes(), (w.WALKS_PER_BATCH,))
        if biased:
            return dgl.sampling.node2vec_random_walk(
                graph, roots, w.NODE2VEC_P, w.NODE2VEC_Q, w.WALK_LENGTH
            )
        return dgl.sampling.random_walk(graph, roots, length=w.WALK_LENGTH)[0]

    return measure_items(make, lambda walks: walks[:, 1:].numel(), "steps", job.seconds)


def negative(job: Job) -> dict[str, Any]:
    graph = load(job, "csr", fields=False)
    sample = dgl.sampling.global_uniform_negative_sampling
    make = partial(sample, graph, w.NEGATIVES_PER_BATCH, replace=True)
    return measure_items(make, lambda pairs: len(pairs[0]), "pairs", job.seconds)


TASKS = {
    "neighbor": partial(neighbor, fields=False),
    "neighbor-load": partial(neighbor, fields=True),
    "train-sage": partial(neighbor, fields=True, train=True),
    "link": partial(link, fields=False),
    "link-load": partial(link, fields=True),
    "typed": partial(typed, fields=False),
    "typed-load": partial(typed, fields=True),
    "cluster-load": cluster,
    "train-cluster": partial(cluster, model="sage"),
    "train-cluster-gcn": partial(cluster, model="cluster_gcn"),
    "train-gat": partial(cluster, model="gat"),
    "train-gatv2": partial(cluster, model="gatv2"),
    "train-link": partial(link, fields=True, train=True),
    "train-typed": partial(typed, fields=True, train=True),
    "curve-cluster": partial(cluster, model="sage", curve=True),
    "predict": predict,
    "saint-load": saint,
    "walk": partial(walk, biased=False),
    "node2vec": partial(walk, biased=True),
    "negative": negative,
}
