"""One side's time and peak memory for a whole epoch of neighbour batches, as a JSON line.

With `--train`, each batch takes an Adam step of a three-layer GraphSAGE. Memory is the proportional
set size of the process and its workers, so that shared pages count once. It needs Linux.
"""

import argparse
import contextlib
import json
import threading
import time
from pathlib import Path
from typing import Any

import psutil
import torch
import torch.nn.functional as F
from torch_geometric.nn import GraphSAGE

from workloads import FANOUTS, SIDES, Workload, read

HIDDEN = 128
SAMPLE_SECONDS = 0.05


def memory_mib() -> int:
    total, own = 0, psutil.Process()
    for process in [own, *own.children()]:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total >> 20


def watch(samples: list[int]) -> None:
    while True:
        samples.append(memory_mib())
        time.sleep(SAMPLE_SECONDS)


def train(loader: Any, data: Any) -> None:
    model = GraphSAGE(data.num_features, HIDDEN, len(FANOUTS), int(data.y.max()) + 1)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
    for batch in loader:
        optimizer.zero_grad()
        # With the counts, each layer skips the rows that no seed depends on.
        out = model(
            batch.x,
            batch.edge_index,
            num_sampled_nodes_per_hop=batch.num_sampled_nodes,
            num_sampled_edges_per_hop=batch.num_sampled_edges,
        )
        F.cross_entropy(out[: batch.batch_size], batch.y[: batch.batch_size]).backward()
        optimizer.step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", type=Path)
    parser.add_argument("side", choices=SIDES)
    parser.add_argument("--workers", type=int, default=0)
    parser.add_argument("--slice-in-main", action="store_true", help="filter_per_worker=False")
    parser.add_argument("--train", action="store_true")
    parser.add_argument("--memory", action="store_true", help="this slows the epoch")
    args = parser.parse_args()
    data, seeds = read(args.graph)
    work, samples = Workload.of("neighbor", data, seeds), [memory_mib()]
    work.options |= {"num_workers": args.workers, "filter_per_worker": not args.slice_in_main}
    if args.memory:
        threading.Thread(target=watch, args=[samples], daemon=True).start()
    loader = work.build(SIDES[args.side])
    start = time.perf_counter()
    if args.train:
        train(loader, data)
    else:
        for _ in loader:
            pass
    result = {"batches": len(loader), "seconds": round(time.perf_counter() - start, 2)}
    if args.memory:
        result |= {"data_mib": samples[0], "peak_mib": max(samples)}
    print(json.dumps({**vars(args), "graph": args.graph.name, **result}))


if __name__ == "__main__":
    main()
