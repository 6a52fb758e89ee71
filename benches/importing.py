"""Times `graphfeed import` against pandas and Polars, each with scipy, and a store's first batch.

usage: importing.py BIN [--edges N...] [--ids KIND...] [--arrays FOLDER] [--rounds R]

It needs numpy, pandas, pyarrow, polars and scipy, and works in the folder for temporary files.
"""

import argparse
import importlib
import json
import multiprocessing
import os
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

DEGREE = 20
IDS: dict[str, Callable[[int, np.random.Generator], int | str]] = {
    "numbers": lambda node, _: node,
    "text": lambda node, _: f"user_{node}",
    "uuids": lambda _, rng: str(uuid.UUID(bytes=rng.bytes(16), version=4)),
}

# The row of each edge's source, and of its target.
Ends = tuple[npt.NDArray[Any], npt.NDArray[Any]]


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


def write_edges(path: Path, edges: int, ids: str) -> None:
    """Random edges in random order, with uneven degrees. Numbers for ids have no gaps."""
    import polars as pl

    rng, nodes = np.random.default_rng(0), edges // DEGREE
    ends = rng.permutation(nodes)[(rng.random((edges, 2)) ** 2 * nodes).astype(np.int64)]
    ends[:nodes, 0] = rng.permutation(nodes)
    names = pl.Series([IDS[ids](node, rng) for node in range(nodes)])
    table = pl.DataFrame({"source": names.gather(ends[:, 0]), "target": names.gather(ends[:, 1])})
    table.write_csv(path)


def with_pandas(path: Path, are_numbers: bool) -> Ends:
    import pandas as pd

    if are_numbers:
        table = pd.read_csv(path, dtype=np.int32)
        return table["source"].to_numpy(), table["target"].to_numpy()
    table = pd.read_csv(path)
    rows, _ = pd.factorize(pd.concat([table["source"], table["target"]]))
    return rows[: len(table)], rows[len(table) :]


def with_polars(path: Path, are_numbers: bool) -> Ends:
    import polars as pl

    # Categories of its own count from 0, and start empty in each round.
    kind = pl.Int32() if are_numbers else pl.Categorical(pl.Categories.random())
    table = pl.read_csv(path, schema={"source": kind, "target": kind})
    return table["source"].to_physical().to_numpy(), table["target"].to_physical().to_numpy()


PEERS = {"pandas": with_pandas, "Polars": with_polars}


def with_peer(name: str, path: Path, ids: str) -> tuple[float, int, int]:
    """Seconds, nodes and edges. Unlike an import, it maps no numbers to rows and writes nothing."""
    import scipy.sparse

    importlib.import_module(name.lower())
    started = time.perf_counter()
    source, target = PEERS[name](path, ids == "numbers")
    nodes = int(max(source.max(), target.max())) + 1
    entries = (np.ones(len(source), np.float32), (target, source))
    matrix = scipy.sparse.csr_array(entries, shape=(nodes, nodes))
    return time.perf_counter() - started, nodes, int(matrix.data.sum(dtype=np.float64))


def text(binary: Path, edges: int, ids: str, rounds: int, peer: ProcessPoolExecutor) -> None:
    ours: list[Run] = []
    theirs: dict[str, list[float]] = {name: [] for name in PEERS}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "edges.csv")
        peer.submit(write_edges, path, edges, ids).result()
        os.sync()
        for number in range(rounds):
            ours.append(run(binary, "import", path, "--out", Path(folder, f"store-{number}")))
            for name, times in theirs.items():
                seconds, *counts = peer.submit(with_peer, name, path, ids).result()
                assert counts == [ours[-1].report["nodes"], ours[-1].report["edges"]], name
                times.append(seconds)
    seconds = median(each.seconds for each in ours)
    peers = (
        f"{name} and scipy {median(times):.3f} s, {median(times) / seconds:.2f} times as long"
        for name, times in theirs.items()
    )
    print(
        f"{edges} edges, {ids}: {seconds:.3f} s, {edges / seconds / 1e6:.1f} M edges/s, "
        f"{ours[0].peak_mib:.0f} MiB; {'; '.join(peers)}"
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
    parser.add_argument("--ids", choices=IDS, nargs="*", default=list(IDS))
    parser.add_argument("--arrays", type=Path, help="a folder with edge_index.npy, x.npy and so on")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    # A child's peak memory starts at its parent's, so the peers and their arrays live in another.
    peer = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with peer, tempfile.TemporaryDirectory() as folder:
        for edges in options.edges:
            for ids in options.ids:
                text(options.binary, edges, ids, options.rounds, peer)
        if options.arrays:
            arrays(options.binary, options.arrays, options.rounds, Path(folder))


if __name__ == "__main__":
    main()
