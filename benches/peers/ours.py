"""graphfeed's side of each task, through its command line."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from typed_graph import TypedGraph
from workload import NODE2VEC_P, NODE2VEC_Q, THREADS, WALK_LENGTH, Graph

JOBS = Path(__file__).parent / "jobs"
Report = dict[str, Any]

TOPOLOGY = "loader.features=false"
WALK = (f"walk.length={WALK_LENGTH}", "walk.per_node=2")
# Each task that `profile` times: its job, and further keys.
PROFILED = {
    "cluster-load": ("cluster",),
    "neighbor": ("neighbor", TOPOLOGY),
    "neighbor-load": ("neighbor",),
    "link": ("link", TOPOLOGY),
    "link-load": ("link",),
    "typed": ("typed", TOPOLOGY),
    "typed-load": ("typed",),
    "timed-load": ("timed",),
    "saint-load": ("saint",),
    "train-cluster": ("cluster",),
    "train-cluster-gcn": ("cluster", "model.kind=cluster_gcn"),
    "train-gat": ("cluster", "model.kind=gat"),
    "train-gatv2": ("cluster", "model.kind=gatv2"),
    "train-sage": ("neighbor",),
    "train-link": ("link",),
    "train-typed": ("typed",),
}


def output_of(*command: object) -> str:
    """Runs a command on THREADS cores, so that loader threads add none."""
    environment = os.environ | {"RAYON_NUM_THREADS": str(THREADS)}
    words = [str(word) for word in command]
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:THREADS]))
    pinned = ["taskset", "--cpu-list", cores, *words]
    done = subprocess.run(pinned, capture_output=True, text=True, env=environment)
    if done.returncode:
        raise SystemExit(f"{' '.join(words)} failed:\n{done.stderr}")
    return done.stdout


@dataclass(frozen=True)
class Graphfeed:
    program: Path
    graph: Graph
    seconds: float

    def call(self, *words: object, keys: tuple[str, ...] = ()) -> Report:
        options = [word for key in (*keys, f"loader.workers={THREADS}") for word in ("--set", key)]
        return json.loads(output_of(self.program, *words, *options, "--json"))

    def run(self, task: str, precision: str = "f32") -> Report:
        path, parts = self.graph.path, self.graph.cluster_parts
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            match task:
                case "partition":
                    keys = (f"partition.parts={parts}",)
                    return self.call("partition", path, "--out", folder / "parts.npy", keys=keys)
                case "walk":
                    return self.call("walk", path, keys=WALK)
                case "node2vec":
                    bias = (f"walk.p={NODE2VEC_P}", f"walk.q={NODE2VEC_Q}")
                    return self.call("walk", path, keys=WALK + bias)
                case "predict":
                    return self.predict(folder)
                case _:
                    return self.profile(task, precision, folder)

    def profile(self, task: str, precision: str, folder: Path) -> Report:
        name, *keys = PROFILED[task]
        job = JOBS / f"{name}.toml"
        if name == "typed":
            job = TypedGraph(self.graph).write(folder, job)
        else:
            keys.append(f"dataset.path={self.graph.path}")
        if name == "cluster":
            keys.append(f"partition.file={self.graph.partition_file(self.graph.cluster_parts)}")
        if name == "timed":
            np.save(folder / "times.npy", self.graph.node_times())
            keys.append(f"dataset.times={folder / 'times.npy'}")
        if precision != "f32":
            keys.append(f"train.precision={precision}")
        train = ["--train"] * task.startswith("train")
        return self.call("profile", job, *train, "--seconds", self.seconds, keys=tuple(keys))

    def predict(self, folder: Path) -> Report:
        """The weights come from an epoch on a small graph with the same widths."""
        width, run = self.graph.mapped("x").shape[1], folder / "run"
        shape = ("nodes=3000", f"features={width}", f"classes={self.graph.classes}")
        keys = (*(f"dataset.generate.{key}" for key in shape), "train.epochs=1", f"train.out={run}")
        self.call("train", JOBS / "neighbor.toml", keys=keys)
        return self.call("predict", self.graph.path, "--run", run, "--out", folder / "classes.npy")
