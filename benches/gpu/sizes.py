"""Check training on a GPU at sizes that are too slow for a software driver."""

import argparse
import csv
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from program import graphfeed

TABLE_WIDTH = 1024
# The most by which a loss on the GPU may differ from the CPU's.
TOLERANCE = 1e-4


def train(program: Path, tables: dict[str, Any], **settings: Any) -> tuple[list[float], str]:
    """Each epoch's loss, and the log."""
    with tempfile.TemporaryDirectory() as folder:
        job, out = Path(folder) / "job.toml", Path(folder) / "run"
        job.write_text("[dataset.generate]\n")
        _, log = graphfeed(program, "train", job, train={"out": out, **settings}, **tables)
        rows = list(csv.reader((out / "metrics.csv").read_text().splitlines()))
    return [float(row[1]) for row in rows[1:]], log


def table(program: Path, gib: float) -> bool:
    """Rows gathered on the GPU give the very losses of those gathered by the workers."""
    nodes = int(gib * 2**30) // (4 * TABLE_WIDTH)
    data = {"generate.nodes": nodes, "generate.features": TABLE_WIDTH, "generate.degree": 4}
    tables = {
        "dataset": {**data, "split": [0.02, 0.001, 0.001]},
        "sampler": {"fanouts": [3, 3]},
        "model": {"kind": "gat", "hidden": 16},
    }
    (kept, log), (sent, _) = (
        train(program, tables, device="gpu", epochs=2, resident_features=is_resident)
        for is_resident in (True, False)
    )
    if "of features on the GPU" not in log:
        print(f"a table of {gib} GiB: skipped, as the GPU has no room for it")
        return True
    print(f"a table of {gib} GiB: losses of {kept} kept on the GPU, and {sent} sent to it")
    return kept == sent


def batches(program: Path, kind: str) -> bool:
    """Batches of about 400,000 rows follow the CPU, and repeat exactly."""
    tables = {
        "dataset": {"generate.nodes": 400_000, "split": [0.6, 0.001, 0.001]},
        "sampler": {"fanouts": [10, 10], "batch_size": 120_000},
        "model": {"kind": kind},
    }
    cpu, gpu, again = (
        train(program, tables, device=device, epochs=2)[0] for device in ("cpu", "gpu", "gpu")
    )
    print(f"large batches of {kind}: losses of {cpu} on the CPU, {gpu} and {again} on the GPU")
    return gpu == again and all(abs(a - b) < TOLERANCE for a, b in zip(cpu, gpu, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphfeed", type=Path, help="the program, built with a GPU feature")
    parser.add_argument("--jobs", type=int, default=1, help="the checks that run at once")
    args = parser.parse_args()
    with ThreadPoolExecutor(args.jobs) as pool:
        checks = [pool.submit(table, args.graphfeed, gib) for gib in (4.5, 2.5)]
        checks += [pool.submit(batches, args.graphfeed, kind) for kind in ("cluster_gcn", "gat")]
    sys.exit(None if all(check.result() for check in checks) else "the losses differ")


if __name__ == "__main__":
    main()
