"""Time graphfeed and its fastest peers in turn on one graph, and print the ratios.

Exits 1 if a ratio is under its target, or if the two sides did not do the same work.
"""

import argparse
import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from typed_graph import TypedGraph
from workload import NODE2VEC_P, NODE2VEC_Q, THREADS, WALK_LENGTH, Graph

HERE = Path(__file__).parent
WORK_TOLERANCE = 0.03
CUT_TOLERANCE = 0.03
MAX_IMBALANCE = 1.04

Report = dict[str, Any]


@dataclass(frozen=True)
class Task:
    target: float
    peers: tuple[str, ...]  # The first is the reference for equal work.
    job: str = ""
    options: tuple[str, ...] = ()


def settings(*pairs: str) -> tuple[str, ...]:
    return tuple(word for pair in pairs for word in ("--set", pair))


WALK = settings(f"walk.length={WALK_LENGTH}", "walk.per_node=2")
BIAS = settings(f"walk.p={NODE2VEC_P}", f"walk.q={NODE2VEC_Q}")
TASKS = {
    "cluster-load": Task(8, ("pyg", "dgl"), "cluster"),
    "train-cluster": Task(2, ("dgl", "pyg"), "cluster", ("--train",)),
    "neighbor": Task(5, ("dgl", "graphbolt"), "neighbor", settings("loader.features=false")),
    "neighbor-load": Task(2.5, ("dgl", "graphbolt"), "neighbor"),
    "link": Task(3, ("dgl", "graphbolt"), "link", settings("loader.features=false")),
    "link-load": Task(3, ("dgl", "graphbolt"), "link"),
    "typed": Task(3, ("dgl", "graphbolt"), "typed", settings("loader.features=false")),
    "typed-load": Task(3, ("dgl", "graphbolt"), "typed"),
    "train-sage": Task(2, ("dgl", "pyg"), "neighbor", ("--train",)),
    "saint-load": Task(5, ("dgl", "pyg"), "saint"),
    "walk": Task(10, ("pyg", "dgl", "ensmallen"), options=WALK),
    "node2vec": Task(5, ("dgl", "ensmallen"), options=WALK + BIAS),
    "partition": Task(2, ("pymetis", "kaminpar")),
}


def run(*command: object) -> Report:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1] if "run.sh" in str(command[0]) else done.stdout)


def run_peer(args: argparse.Namespace, peer: str, name: str) -> Report:
    options = ("--seconds", args.seconds, "--byte-dropout")
    return run(HERE / "run.sh", args.peers, peer, name, args.graph, *options)


def run_graphfeed(args: argparse.Namespace, name: str) -> Report:
    task, graph = TASKS[name], Graph(args.graph)
    parts = graph.cluster_parts
    options = [*task.options, *settings(f"loader.workers={THREADS}"), "--json"]
    if name == "partition":
        with tempfile.TemporaryDirectory() as folder:
            options += [*settings(f"partition.parts={parts}"), "--out", f"{folder}/parts.npy"]
            return run(args.graphfeed, "partition", args.graph, *options)
    if not task.job:
        return run(args.graphfeed, "walk", args.graph, *options)
    if task.job == "typed":
        with tempfile.TemporaryDirectory() as folder:
            job = TypedGraph(graph).write(Path(folder), HERE / "jobs" / "typed.toml")
            return run(args.graphfeed, "profile", job, *options, "--seconds", args.seconds)
    if task.job == "cluster":
        options += settings(f"partition.file={graph.partition_file(parts)}")
    options += [*settings(f"dataset.path={args.graph}"), "--seconds", str(args.seconds)]
    return run(args.graphfeed, "profile", HERE / "jobs" / f"{task.job}.toml", *options)


def rate(report: Report) -> float:
    return report.get("steps_per_s") or report.get("batches_per_s") or 1 / report["seconds"]


def unequal_work(ours: Report, reference: Report) -> str:
    if "edge_cut" in reference:
        if ours["edge_cut"] > reference["edge_cut"] * (1 + CUT_TOLERANCE):
            return f"cut {ours['edge_cut']:.4f} against METIS's {reference['edge_cut']:.4f}"
        return f"imbalance {ours['imbalance']:.3f}" if ours["imbalance"] > MAX_IMBALANCE else ""
    for key in ("mean_nodes", "mean_edges"):
        if key in reference and abs(ours[key] / reference[key] - 1) > WORK_TOLERANCE:
            return f"{key} {ours[key]:.0f} against {reference[key]}"
    return ""


def compare(args: argparse.Namespace, name: str) -> bool:
    """Each round times both sides, so a drift in the machine's speed cancels out."""
    task, ratios, fault = TASKS[name], [], ""
    for _ in range(args.rounds):
        theirs = [run_peer(args, peer, name) for peer in task.peers]
        ours, best = run_graphfeed(args, name), max(theirs, key=rate)
        ratios.append(rate(ours) / rate(best))
        fault = fault or unequal_work(ours, theirs[0])
    print(
        f"{name} on {args.graph.name}: {median(ratios):.2f}x the best peer "
        f"({min(ratios):.2f} to {max(ratios):.2f}; target {task.target}x); last round "
        f"{rate(ours):.4g}/s, {best['peer']} {rate(best):.4g}/s {fault}",
        flush=True,
    )
    return median(ratios) >= task.target and not fault


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", type=Path, help="the folder given to setup.sh")
    parser.add_argument("graphfeed", type=Path, help="the release binary")
    parser.add_argument("graph", type=Path, help="made by make_graph.py")
    parser.add_argument("tasks", nargs="*", help=f"default: {' '.join(TASKS)}")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=3.0)
    args = parser.parse_args()
    graph = Graph(args.graph)
    if not graph.partition_file(graph.cluster_parts).exists():
        run_peer(args, "pymetis", "partition")
    held = [compare(args, name) for name in args.tasks or TASKS]
    raise SystemExit(not all(held))


if __name__ == "__main__":
    main()
