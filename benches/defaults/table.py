"""Print the scores of `graphfeed train` under its defaults on real data, beside two baselines.

It needs scikit-learn and the graphfeed package. The scores are means over the seeds.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean
from typing import Any

from sets import DataSet, data_sets


def as_toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {as_toml(one)}" for key, one in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_toml, value)) + "]"
    return json.dumps(value, default=str)


def train(program: Path, data_set: DataSet, settings: list[str]) -> dict[str, Any]:
    """The run's report, with the whole command's seconds."""
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder) / "job.toml"
        tables = data_set.tables().items()
        config.write_text("".join(f"{name} = {as_toml(keys)}\n" for name, keys in tables))
        line = [str(program), "train", str(config), "--json"]
        line += [f"--set={setting}" for setting in (*settings, f"train.out={folder}/run")]
        started = time.perf_counter()
        done = subprocess.run(line, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout) | {"seconds": time.perf_counter() - started}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphfeed", type=Path, help="the program")
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("names", nargs="*", help="of the data sets; by default, all")
    parser.add_argument("--seeds", type=int, default=3, help="with 0, only the baselines run")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--split", choices=["val", "test"], default="val")
    parser.add_argument("--no-baselines", action="store_true")
    args = parser.parse_args()
    known = data_sets(args.data.resolve())
    print("| Data | Metric | graphfeed | Most seconds | Linear | Label propagation |")
    for name in args.names or known:
        seeds = ([*args.set, f"seed={seed}"] for seed in range(args.seeds))
        runs = [train(args.graphfeed, known[name], settings) for settings in seeds]
        cells = [name, "", "", ""]
        if runs:
            score, slowest = (
                mean(run[args.split] for run in runs),
                max(run["seconds"] for run in runs),
            )
            cells[1:] = runs[0]["metric"], f"{score:.3f}", f"{slowest:.0f}"
        if not args.no_baselines:
            from baselines import baseline_scores  # Only they need other packages.

            side = int(args.split == "test")
            cells += [f"{both[side]:.3f}" if both else "" for both in baseline_scores(known[name])]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
