"""Time graphfeed and its fastest peers in turn on one graph, and print the ratios.

Exits 1 if a ratio is under its target, or if the two sides did not do the same work.
THREADS in the environment is the number of cores that each side gets; the default is 2.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import NamedTuple

from ours import Graphfeed, Report, output_of
from workload import THREADS, Graph, processor_flags

HERE = Path(__file__).parent
WORK_TOLERANCE = 0.03
CUT_TOLERANCE = 0.03
MAX_IMBALANCE = 1.04
# In training, a peer under this share of the best is not run again.
CLOSE_ENOUGH = 0.6

F32_TRAINING, LOADING = 2.2, 5
DGL_AND_PYG, DGL_AND_GRAPHBOLT = ("dgl", "pyg"), ("dgl", "graphbolt")
# Each task's target and peers. The first peer is the reference for equal work.
TASKS = {
    "cluster-load": (8, ("pyg", "dgl")),
    "neighbor": (LOADING, DGL_AND_GRAPHBOLT),
    "neighbor-load": (LOADING, DGL_AND_GRAPHBOLT),
    "link": (LOADING, DGL_AND_GRAPHBOLT),
    "link-load": (LOADING, DGL_AND_GRAPHBOLT),
    "typed": (LOADING, DGL_AND_GRAPHBOLT),
    "typed-load": (LOADING, DGL_AND_GRAPHBOLT),
    "timed-load": (LOADING, ("pyg",)),
    "saint-load": (LOADING, DGL_AND_PYG),
    "train-cluster": (F32_TRAINING, DGL_AND_PYG),
    "train-cluster-gcn": (F32_TRAINING, DGL_AND_PYG),
    "train-gat": (F32_TRAINING, DGL_AND_PYG),
    "train-gatv2": (2, DGL_AND_PYG),
    "train-sage": (F32_TRAINING, DGL_AND_PYG),
    "train-link": (F32_TRAINING, ("dgl",)),
    "train-typed": (F32_TRAINING, ("dgl",)),
    "predict": (None, DGL_AND_PYG),
    "walk": (10, ("pyg", "dgl", "ensmallen")),
    "node2vec": (5, ("dgl", "ensmallen")),
    "partition": (2, ("pymetis", "kaminpar")),
}
ON_SPARSE_FEATURES = {"cluster-load": 20, "train-cluster": 8}
HAND_TUNED = ("train-cluster", "train-sage")


class Peer(NamedTuple):
    name: str
    precision: str = "f32"
    variant: str = "default"
    workers: int = 0

    def __str__(self) -> str:
        variant = "" if self.variant == "default" else f" {self.variant}"
        return f"{self.name} {self.precision}{variant}" + f" {self.workers} workers" * bool(
            self.workers
        )


@dataclass(frozen=True)
class Contest:
    """Ours in one precision, against the fastest of some peers."""

    precision: str
    rival: str
    peers: tuple[Peer, ...]
    target: float | None


def contests(task: str, graph: Graph) -> Iterator[Contest]:
    """bf16 is left out on a processor that lacks it, where every side is slower in it."""
    target, names = TASKS[task]
    sparse_target = ON_SPARSE_FEATURES.get(task) if graph.is_sparse else None
    trains, flags = task.startswith("train"), processor_flags()
    with_mkl = [f"{name}-mkl" for name in names if trains or task == "predict"]
    peers = tuple(map(Peer, [*names, *with_mkl]))
    if task == "timed-load":
        peers += (Peer("pyg", workers=THREADS),)
    yield Contest("f32", "the best peer", peers, sparse_target or target)
    precisions = ["f32"]
    if trains and flags & {"amx_bf16", "avx512_bf16"}:
        precisions.append("bf16")
        peers += tuple(Peer(name, "bf16") for name in with_mkl)
        target = 4 if task == "train-cluster" and "amx_bf16" in flags else 3
        yield Contest("bf16", "the best peer", peers, sparse_target or target)
    if task in HAND_TUNED:
        ours = precisions[-1]
        tuned = tuple(Peer("torch", precision) for precision in precisions)
        yield Contest(
            ours, "a hand-tuned step", tuned, 2 if ours == "bf16" or graph.is_sparse else None
        )
        if graph.is_sparse:
            bags = [Peer("dgl-mkl", precision, "bag") for precision in precisions]
            yield Contest(ours, "DGL with embedding_bag", (Peer("dgl", variant="bag"), *bags), 2)


def run_peer(args: argparse.Namespace, peer: Peer, task: str) -> Report:
    options = ("--seconds", args.seconds, "--precision", peer.precision, "--variant", peer.variant)
    command = (HERE / "run.sh", args.peers, peer.name, task, args.graph, "--byte-dropout")
    return json.loads(output_of(*command, *options, "--workers", peer.workers).splitlines()[-1])


def rate(report: Report) -> float:
    return report.get("steps_per_s") or report.get("batches_per_s") or 1 / report["seconds"]


def unequal_work(ours: Report, reference: Report) -> str:
    if "edge_cut" in reference:
        if ours["edge_cut"] > reference["edge_cut"] * (1 + CUT_TOLERANCE):
            return f"cut {ours['edge_cut']:.4f} against METIS's {reference['edge_cut']:.4f}"
        return f"imbalance {ours['imbalance']:.3f}" if ours["imbalance"] > MAX_IMBALANCE else ""
    for key in {"mean_nodes", "mean_edges"} & reference.keys():
        excess = ours[key] / reference[key] - 1
        # PyG draws no new neighbours for the seeds at the second hop, so ours have more.
        if excess < -WORK_TOLERANCE or (
            excess > WORK_TOLERANCE and reference["task"] != "timed-load"
        ):
            return f"{key} {ours[key]:.0f} against {reference[key]}"
    return ""


def compare(args: argparse.Namespace, task: str) -> bool:
    """Each round times both sides, so a drift in the machine's speed cancels out."""
    graph = Graph(args.graph)
    graphfeed, listed = Graphfeed(args.graphfeed, graph, args.seconds), list(contests(task, graph))
    rivals = {one: [peer for peer in one.peers if peer.name not in args.without] for one in listed}
    rivals = {contest: some for contest, some in rivals.items() if some}
    ratios: dict[Contest, list[float]] = {contest: [] for contest in rivals}
    lines, fault = {}, ""
    for _ in range(args.rounds):
        peers = dict.fromkeys(peer for some in rivals.values() for peer in some)
        theirs = {peer: run_peer(args, peer, task) for peer in peers}
        precisions = dict.fromkeys(contest.precision for contest in listed)
        ours = {precision: graphfeed.run(task, precision) for precision in precisions}
        if listed[0].peers[0] in theirs:
            fault = fault or unequal_work(ours["f32"], theirs[listed[0].peers[0]])
        for contest, some in rivals.items():
            own, rates = ours[contest.precision], {peer: rate(theirs[peer]) for peer in some}
            best = max(rates.values())
            ratios[contest].append(rate(own) / best)
            if task.startswith("train"):
                some[:] = [peer for peer in some if rates[peer] >= CLOSE_ENOUGH * best]
            serial = f" ({own['serial_share']:.0%} serial)" if "serial_share" in own else ""
            others = ", ".join(f"{peer} {value:.4g}" for peer, value in rates.items())
            lines[contest] = f"last round {rate(own):.4g}/s{serial}; {others}"
    for contest, found in ratios.items():
        print(
            f"{task} in {contest.precision} on {args.graph.name}, {THREADS} threads: "
            f"{median(found):.2f}x {contest.rival} ({min(found):.2f} to {max(found):.2f}; "
            f"target {contest.target or 'none'}); {lines[contest]} {fault}",
            flush=True,
        )
    return not fault and all(median(ratios[one]) >= (one.target or 0) for one in rivals)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", type=Path, help="the folder given to setup.sh")
    parser.add_argument("graphfeed", type=Path, help="the release binary")
    parser.add_argument("graph", type=Path, help="made by make_graph.py or real_graph.py")
    parser.add_argument("tasks", nargs="*", help=f"default: {' '.join(TASKS)}")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=3.0)
    parser.add_argument("--without", nargs="+", default=[], help="peers to leave out")
    args = parser.parse_args()
    graph = Graph(args.graph)
    if not graph.partition_file(graph.cluster_parts).exists():
        run_peer(args, Peer("pymetis"), "partition")
    held = [compare(args, task) for task in args.tasks or TASKS]
    raise SystemExit(not all(held))


if __name__ == "__main__":
    main()
