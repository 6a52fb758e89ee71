"""Time graphfeed's training beside PyTorch's on one GPU, and print the rates and ratios.

All sides train three mean-GraphSAGE layers on batches of the same size, share one partition, and
wait for the GPU only when the time is up. graphfeed multiplies in f32; the peers are timed in f32
and in TF32. It needs torch and torch-geometric.
"""

import argparse
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch

from peers import DROPOUT, HIDDEN, LEARNING_RATE, PEERS
from program import graphfeed
from sampling import BATCH_SIZE, FANOUTS, PARTS_PER_BATCH, Clusters, Graph, Neighbors, Sampler

NODES_PER_PART = 160
# The most by which the two sides' batches may differ in their mean number of edges.
TOLERANCE = 0.03


def time_graphfeed(args: argparse.Namespace, edges: float, **tables: dict[str, Any]) -> float:
    report, _ = graphfeed(
        args.graphfeed,
        *("profile", args.graph, "--train", "--seconds", args.seconds),
        loader={"drop_last": True},
        model={"kind": "sage", "layers": len(FANOUTS), "hidden": HIDDEN, "dropout": DROPOUT},
        train={"device": args.device, "learning_rate": LEARNING_RATE},
        **tables,
    )
    if abs(report["mean_edges"] / edges - 1) > TOLERANCE:
        sys.exit(f"graphfeed's batches have {report['mean_edges']} edges, and the peers' {edges}")
    return report["batches_per_s"]


def peer_timer(name: str, precision: str, sampler: Sampler, seconds: float) -> Callable[[], float]:
    steps = PEERS[name](sampler)

    def run(seconds: float) -> float:
        torch.backends.cuda.matmul.allow_tf32 = precision == "TF32"
        started, count = time.perf_counter(), 0
        while not count or time.perf_counter() - started < seconds:
            loss, count = next(steps), count + 1
        if not loss.isfinite():  # This waits for the GPU.
            sys.exit(f"the loss of {name} is {loss}")
        return count / (time.perf_counter() - started)

    run(0)
    run(seconds / 3)
    return partial(run, seconds)


def compare(args: argparse.Namespace, sampler: Sampler, /, **tables: dict[str, Any]) -> None:
    """The sides take turns, so that a change in the machine's speed falls on all."""
    edges = sampler.fit(draws=100 if args.device == "gpu" else 20)
    timers: dict[str, Callable[[], float]] = {
        "graphfeed, f32": partial(time_graphfeed, args, edges, **tables)
    }
    for name in PEERS:
        for precision in ("f32", "TF32"):
            timers[f"{name}, {precision}"] = peer_timer(name, precision, sampler, args.seconds)
    rounds = [[timer() for timer in timers.values()] for _ in range(args.rounds)]
    print(f"\n{tables['sampler']['kind']} batches of {edges:.0f} edges")
    print(f"{'':30}{'steps/s':>9}{'least':>8}{'most':>8}{'our lead':>10}")
    for side, name in enumerate(timers):
        rates = [rates[side] for rates in rounds]
        lead = median(rates[0] / rates[side] for rates in rounds)
        row = f"{name:30}{median(rates):9.1f}{min(rates):8.1f}{max(rates):8.1f}{lead:10.2f}"
        print(row, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphfeed", type=Path, help="the program, built with a GPU feature")
    parser.add_argument("graph", type=Path, help="a folder of edge_index, x, y and train_idx.npy")
    parser.add_argument("--seconds", type=float, default=2, help="timed, after a warm-up")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--device", choices=["gpu", "cpu"], default="gpu", help="cpu: a dry run")
    args = parser.parse_args()
    if args.device == "gpu" and not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU: install its CUDA or ROCm build, or pass `--device cpu`")
    info, _ = graphfeed(args.graphfeed, "info", args.graph)
    if not info["symmetric"] or info["train"] < BATCH_SIZE:
        sys.exit(f"the graph must be symmetric, and have at least {BATCH_SIZE} training nodes")
    print(torch.cuda.get_device_name() if args.device == "gpu" else "A dry run on the CPU")
    warnings.filterwarnings("ignore", "Sparse")
    graph = Graph(args.graph, torch.device("cuda" if args.device == "gpu" else "cpu"))

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "parts.npy"
        count = max(1, round(graph.nodes / NODES_PER_PART / PARTS_PER_BATCH)) * PARTS_PER_BATCH
        line = ("partition", args.graph, "--out", file)
        graphfeed(args.graphfeed, *line, partition={"parts": count})
        parts = torch.from_numpy(np.load(file)).long().to(graph.device)
        clusters = {"kind": "cluster", "parts_per_batch": PARTS_PER_BATCH}
        compare(args, Clusters(graph, parts), sampler=clusters, partition={"file": file})
    neighbors = {"kind": "neighbor", "fanouts": FANOUTS, "batch_size": BATCH_SIZE}
    compare(args, Neighbors(graph), sampler=neighbors)


if __name__ == "__main__":
    main()
