"""Times `graphfeed import` against pandas and scipy, and a store's first batch.

usage: importing.py BIN [--edges N...] [--arrays FOLDER] [--rounds R]

It needs numpy, pandas and scipy, and works in the folder for temporary files.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

DEGREE = 20


class Run(NamedTuple):
    seconds: float
    peak_mib: float
    report: dict[str, Any]


def run(binary: Path, *arguments: str | Path) -> Run:
    """Times a whole process, from its start to its exit."""
    started = time.perf_counter()
    with subprocess.Popen([binary, *arguments, "--json"], stdout=subprocess.PIPE) as child:
        assert child.stdout is not None
        report = json.load(child.stdout)
        peak_mib = os.wait4(child.pid, 0)[2].ru_maxrss / 1024
    return Run(time.perf_counter() - started, peak_mib, report)


def write_edges(path: Path, edges: int) -> None:
    """Random edges in random order, with uneven degrees, between ids that have no gaps."""
    rng, nodes = np.random.default_rng(0), edges // DEGREE
    ends = rng.permutation(nodes)[(rng.random((edges, 2)) ** 2 * nodes).astype(np.int64)]
    ends[:nodes, 0] = rng.permutation(nodes)
    pd.DataFrame(ends, columns=["source", "target"]).to_csv(path, index=False)


def with_pandas(path: Path) -> tuple[float, int, int]:
    """Seconds, nodes and edges. Unlike an import, it maps no ids and writes nothing."""
    started = time.perf_counter()
    table = pd.read_csv(path, dtype=np.int32)
    source, target = table["source"].to_numpy(), table["target"].to_numpy()
    nodes = int(max(source.max(), target.max())) + 1
    entries = (np.ones(len(table), np.float32), (target, source))
    matrix = scipy.sparse.csr_array(entries, shape=(nodes, nodes))
    return time.perf_counter() - started, nodes, int(matrix.data.sum(dtype=np.float64))


def text(binary: Path, edges: int, rounds: int, folder: Path, peer: ProcessPoolExecutor) -> None:
    path, ours, theirs = folder / "edges.csv", [], []
    peer.submit(write_edges, path, edges).result()
    os.sync()
    for number in range(rounds):
        ours.append(run(binary, "import", path, "--out", folder / f"store-{edges}-{number}"))
        seconds, *counts = peer.submit(with_pandas, path).result()
        assert counts == [ours[-1].report["nodes"], ours[-1].report["edges"]]
        theirs.append(seconds)
    seconds = median(each.seconds for each in ours)
    print(
        f"{edges} edges: {seconds:.3f} s, {edges / seconds / 1e6:.1f} M edges/s, "
        f"{ours[0].peak_mib:.0f} MiB; pandas and scipy {median(theirs):.3f} s, "
        f"{median(theirs) / seconds:.2f} times as long"
    )


def arrays(binary: Path, source: Path, rounds: int, folder: Path) -> None:
    store = folder / "store"
    imported = run(binary, "import", source, "--out", store)
    size = sum(file.stat().st_size for file in store.iterdir()) / 2**20
    one_batch = ["--set", "sampler.fanouts=[15, 10, 5]", "--batches", "1", "--out"]
    first = [run(binary, "sample", store, *one_batch, folder / f"{n}") for n in range(rounds)]
    print(
        f"{source.name}: {imported.seconds:.1f} s and {imported.peak_mib:.0f} MiB for a store of "
        f"{size:.0f} MiB; first batch written after {median(f.seconds for f in first):.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--edges", type=int, nargs="*", default=[2_000_000, 20_000_000])
    parser.add_argument("--arrays", type=Path, help="a folder with edge_index.npy, x.npy and so on")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    # A child's peak memory starts at its parent's, so the large arrays live in another process.
    peer = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with peer, tempfile.TemporaryDirectory() as folder:
        for edges in options.edges:
            text(options.binary, edges, options.rounds, Path(folder), peer)
        if options.arrays:
            arrays(options.binary, options.arrays, options.rounds, Path(folder))


if __name__ == "__main__":
    main()
