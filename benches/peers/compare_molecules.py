"""graphfeed beside its peers on OGB's molecules, with the model of configs/molbace.toml.

Exits 1 if a result misses its target, or if the two sides did not do the same work.
"""

import argparse
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from ours import Report, output_of
from workload import THREADS

HERE = Path(__file__).parent
WORK_TOLERANCE = 0.03
ROC_AUC_TOLERANCE = 0.01
# Each task's target, and its peers with their loaders' workers.
TASKS = {
    "load": (20, [("pyg", 0), ("pyg", THREADS)]),
    "train": (3, [("pyg", 0), ("pyg-mkl", 0), ("dgl", 0), ("dgl-mkl", 0)]),
}


@dataclass(frozen=True)
class Contest:
    peers: Path
    program: Path
    data: Path
    config: Path

    def ours(self, command: str, *options: object) -> Report:
        keys = ("--set", f"dataset.path={self.data}", "--set", f"loader.workers={THREADS}")
        return json.loads(output_of(self.program, command, self.config, *keys, *options, "--json"))

    def peer(self, name: str, task: str, *options: object) -> Report:
        script = ("env", "SCRIPT=peer_molecules.py", HERE / "run.sh", self.peers, name)
        return json.loads(output_of(*script, task, self.data, "--config", self.config, *options))

    def speed(self, task: str, seconds: float, rounds: int) -> bool:
        target, peers = TASKS[task]
        timed, ratios = ("--seconds", seconds), []
        for _ in range(rounds):
            reports = {p: self.peer(p[0], task, *timed, "--workers", p[1]) for p in peers}
            best = max(peers, key=lambda peer: reports[peer]["batches_per_s"])
            ours = self.ours("profile", *timed, *["--train"] * (task == "train"))
            if abs(ours["mean_edges"] / reports[best]["mean_edges"] - 1) > WORK_TOLERANCE:
                raise SystemExit(f"{task}: the batches differ: {ours} against {reports[best]}")
            rates = ours["batches_per_s"], reports[best]["batches_per_s"]
            print(f"{task}: {rates[0]:.1f} batches/s; {best[0]} ({best[1]} workers) {rates[1]:.1f}")
            ratios.append(rates[0] / rates[1])
            peers = [best]
        print(f"{task}: {median(ratios):.2f} times as fast; the target is {target}")
        return median(ratios) >= target

    def accuracy(self, seeds: int) -> bool:
        with tempfile.TemporaryDirectory() as out:
            ours = self.ours("train", "--seeds", seeds, "--set", f"train.out={out}")
        pyg = self.peer("pyg-mkl", "accuracy", "--seeds", seeds)
        for name, report in (("graphfeed", ours), ("pyg", pyg)):
            print(f"{name}: validation {report['val_mean']:.4f}, test {report['test_mean']:.4f}")
        return ours["test_mean"] >= pyg["test_mean"] - ROC_AUC_TOLERANCE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("peers", "program", "data"):
        parser.add_argument(name, type=Path)
    parser.add_argument("tasks", nargs="+", choices=[*TASKS, "accuracy"])
    parser.add_argument("--config", type=Path, default=HERE / "../../configs/molbace.toml")
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    contest = Contest(args.peers, args.program, args.data, args.config)
    results = [
        contest.accuracy(args.seeds)
        if task == "accuracy"
        else contest.speed(task, args.seconds, args.rounds)
        for task in args.tasks
    ]
    raise SystemExit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
