"""Times loaders against PyG's, in one process that has pyg-lib: a JSON line for each task.

Each side's settings are tried briefly. Its two best are then timed in turns, and the better counts.
With `--one-core`, neither has workers, and processor time counts, which other work disturbs less.
Both sides load clusters from the same parts. PyG's METIS may crash under tcmalloc: `--skip-metis`.
"""

import argparse
import gc
import json
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from workloads import SIDES, TASKS, Workload, read

WARM_UP = 2
FEWEST_BATCHES = 4
Clock = Callable[[], float]


def endless(loader: Any) -> Iterator[Any]:
    while True:
        yield from loader


def rate(loader: Any, seconds: float, clock: Clock) -> float:
    """Batches a second, after the workers have started and have touched their memory."""
    batches = endless(loader)
    for _ in range(WARM_UP):
        next(batches)
    timed_rate(batches, seconds / 3, 0, clock)
    return timed_rate(batches, seconds, FEWEST_BATCHES, clock)


def timed_rate(batches: Iterator[Any], seconds: float, fewest: int, clock: Clock) -> float:
    start, count = clock(), 0
    # An even count, since two workers finish their batches in pairs.
    while (spent := clock() - start) < seconds or count < fewest or count % 2:
        next(batches)
        count += 1
    return count / spent


def compare(work: Workload, args: argparse.Namespace) -> dict[str, Any]:
    seconds, clock = args.seconds, time.process_time if args.one_core else time.perf_counter
    built, build_seconds = {}, {}
    for name, side in SIDES.items():
        if not (name == "pyg" and work.name == "ClusterLoader" and args.skip_metis):
            start = clock()
            built[name] = work.build(side)
            build_seconds[name] = round(clock() - start, 4)
    if work.name == "ClusterLoader":
        built["pyg"] = built["graphfeed"]

    def timed(name: str, variant: dict[str, Any], seconds: float) -> float:
        loader = work.vary(SIDES[name], built[name], **variant)
        measured = rate(loader, seconds, clock)
        # This ends PyG's worker processes at once. The garbage collector would wait for a timeout.
        loader._iterator = None
        del loader
        gc.collect()
        return measured

    trials: list[tuple[str, dict[str, Any], list[float]]] = []
    for name, side in SIDES.items():
        ranked = [{"workers": 0}] if args.one_core else work.variants(side)
        ranked.sort(key=lambda variant: -timed(name, variant, seconds / 2))
        trials += [(name, variant, []) for variant in ranked[:2]]
    for _ in range(args.rounds):
        for name, variant, rates in trials:
            rates.append(timed(name, variant, seconds))
    result: dict[str, Any] = {}
    for name, variant, rates in sorted(trials, key=lambda trial: statistics.median(trial[2])):
        result[name] = {"rate": round(statistics.median(rates), 2), **variant}
        result[name] |= {"all": [round(r, 2) for r in rates], "build": build_seconds.get(name)}
    features = sum(store.x.nbytes for store in next(iter(built["graphfeed"])).node_stores)
    ratio = round(result["graphfeed"]["rate"] / result["pyg"]["rate"], 2)
    return {"ratio": ratio, "feature_mb": round(features / 1e6, 2), **result}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", type=Path)
    parser.add_argument("tasks", nargs="+", choices=TASKS)
    parser.add_argument("--seconds", type=float, default=1.0)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--batch-size", type=int, help="in place of the task's own")
    parser.add_argument("--skip-metis", action="store_true", help="do not time PyG's partitioning")
    parser.add_argument("--one-core", action="store_true")
    args = parser.parse_args()
    if args.one_core:
        torch.set_num_threads(1)
    data, seeds = read(args.graph)
    gc.freeze()
    for task in args.tasks:
        work = Workload.of(task, data, seeds)
        work.options["batch_size"] = args.batch_size or work.options["batch_size"]
        result = compare(work, args)
        print(json.dumps({"graph": args.graph.name, "task": task, **result}), flush=True)


if __name__ == "__main__":
    main()
