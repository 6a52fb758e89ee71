"""Time graphfeed's two trainers beside PyTorch Geometric's on one GPU, and print the ratios.

Both train three mean-GraphSAGE layers on the same graph, and share one partition. Exits 1 if a
ratio is under the target. It needs torch, torch-geometric and pyg-lib.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise, repeat
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric.data import Data
from torch_geometric.loader import ClusterData, ClusterLoader, NeighborLoader
from torch_geometric.nn import SAGEConv

TARGET = 2.0
FANOUTS = [15, 10, 5]
BATCH_SIZE = 1024
NODES_PER_PART = 160
PARTS_PER_BATCH = 32
HIDDEN = 256
DROPOUT = 0.5
LEARNING_RATE = 0.003
WARM_UP_STEPS = 10


@dataclass(frozen=True)
class Rate:
    steps_per_s: float
    mean_nodes: float


@dataclass(frozen=True)
class Step:
    """A batch on the device. The loss is on the output rows that `is_target` marks."""

    nodes: Tensor
    blocks: list[Tensor]
    is_target: Tensor


def graphfeed(args: argparse.Namespace, command: list[str], **tables: dict[str, Any]) -> Any:
    line = [str(args.graphfeed), command[0], str(args.graph), *command[1:], "--json"]
    for table, values in tables.items():
        for key, value in values.items():
            line += ["--set", f"{table}.{key}={json.dumps(value)}"]
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(line)} failed:\n{done.stderr}")
    return json.loads(done.stdout)


def time_graphfeed(args: argparse.Namespace, **tables: dict[str, Any]) -> Rate:
    report = graphfeed(
        args,
        ["profile", "--train", "--seconds", str(args.seconds)],
        loader={"workers": args.workers, "drop_last": True},
        model={"kind": "sage", "layers": len(FANOUTS), "hidden": HIDDEN, "dropout": DROPOUT},
        train={"device": args.device, "learning_rate": LEARNING_RATE},
        **tables,
    )
    return Rate(report["batches_per_s"], report["mean_nodes"])


class Peer:
    """PyTorch Geometric at its best: features on the device, CSR blocks cut to the rows that are
    read, TF32, fused Adam, and no step that waits for the device."""

    def __init__(self, args: argparse.Namespace, parts: Path) -> None:
        def load(name: str) -> Tensor:
            return torch.from_numpy(np.load(args.graph / f"{name}.npy"))

        self.seconds: float = args.seconds
        self.device = torch.device("cuda" if args.device == "gpu" else "cpu")
        self.options = {
            "shuffle": True,
            "drop_last": True,
            "num_workers": args.workers,
            "persistent_workers": True,
            "pin_memory": args.device == "gpu",
        }
        self.x, self.y = load("x").float().to(self.device), load("y").long().to(self.device)
        self.edges, self.train = load("edge_index").long(), load("train_idx").long()
        self.is_train = torch.zeros(len(self.x), device=self.device)
        self.is_train[self.train] = 1
        self.parts = torch.from_numpy(np.load(parts)).long()
        torch.backends.cuda.matmul.allow_tf32 = True

    def block(self, targets: Tensor, sources: Tensor, shape: tuple[int, int]) -> Tensor:
        offsets = torch._convert_indices_from_coo_to_csr(targets, shape[0])
        ones = torch.ones(len(sources), device=self.device)
        return torch.sparse_csr_tensor(offsets, sources, ones, shape)

    def neighbor(self) -> Rate:
        def prepare(batch: Data) -> Step:
            sources, targets = batch.edge_index.to(self.device, non_blocking=True)
            rows = list(accumulate(batch.num_sampled_nodes))
            blocks = [
                self.block(targets[:end], sources[:end], (rows[hop], rows[hop + 1]))
                for hop, end in enumerate(accumulate(batch.num_sampled_edges))
            ]
            nodes = batch.n_id.to(self.device, non_blocking=True)
            return Step(nodes, blocks[::-1], torch.ones(BATCH_SIZE, device=self.device))

        data = Data(edge_index=self.edges, num_nodes=len(self.x))
        loader = NeighborLoader(
            data, FANOUTS, input_nodes=self.train, batch_size=BATCH_SIZE, **self.options
        )
        return self.time(loader, prepare)

    def cluster(self) -> Rate:
        parts = self.parts

        class SharedPartition(ClusterData):  # type: ignore[misc]
            def _metis(self, edge_index: Tensor, num_nodes: int) -> Tensor:
                return parts

        def prepare(batch: Data) -> Step:
            # The graph is symmetric, so edges in order of source are in order of target too.
            targets, sources = batch.edge_index.to(self.device, non_blocking=True)
            nodes = batch.node.to(self.device, non_blocking=True)
            block = self.block(targets, sources, (len(nodes), len(nodes)))
            return Step(nodes, [block] * len(FANOUTS), self.is_train[nodes])

        data = Data(edge_index=self.edges, node=torch.arange(len(parts)), num_nodes=len(parts))
        clusters = SharedPartition(data, int(parts.max()) + 1, log=False)
        loader = ClusterLoader(clusters, batch_size=PARTS_PER_BATCH, **self.options)
        return self.time(loader, prepare)

    def time(self, loader: Iterable[Data], prepare: Callable[[Data], Step]) -> Rate:
        widths = [self.x.size(1), *[HIDDEN] * (len(FANOUTS) - 1), int(self.y.max()) + 1]
        layers = torch.nn.ModuleList(SAGEConv(*pair) for pair in pairwise(widths)).to(self.device)
        optimizer = torch.optim.Adam(layers.parameters(), lr=LEARNING_RATE, fused=True)
        batches = chain.from_iterable(repeat(loader))

        def step() -> int:
            batch = prepare(next(batches))
            x = self.x[batch.nodes]
            for layer, block in zip(layers, batch.blocks, strict=True):
                x = layer((x, x[: block.size(0)]), block)
                if layer is not layers[-1]:
                    x = functional.dropout(x.relu_(), DROPOUT)
            losses = functional.cross_entropy(x, self.y[batch.nodes[: len(x)]], reduction="none")
            loss = (losses * batch.is_target).sum() / batch.is_target.sum().clamp(min=1)
            optimizer.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call, unused-ignore]
            optimizer.step()
            return len(batch.nodes)

        for _ in range(WARM_UP_STEPS):
            step()
        started, sizes = self.now(), []
        while time.perf_counter() - started < self.seconds:
            sizes.append(step())
        return Rate(len(sizes) / (self.now() - started), sum(sizes) / len(sizes))

    def now(self) -> float:
        if self.device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()


def compare(name: str, ours: Callable[[], Rate], theirs: Callable[[], Rate], rounds: int) -> float:
    """The two take turns, so that a change in the machine's speed falls on both."""
    pairs = [(ours(), theirs()) for _ in range(rounds)]
    ratio = median(own.steps_per_s / peer.steps_per_s for own, peer in pairs)
    sides = (
        f"{side} {median(pair[index].steps_per_s for pair in pairs):.1f} steps/s"
        f" of {pairs[0][index].mean_nodes:.0f} nodes"
        for index, side in enumerate(("graphfeed", "PyTorch Geometric"))
    )
    print(f"{name}: {', '.join(sides)}: {ratio:.2f}x (target {TARGET:g}x)", flush=True)
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphfeed", type=Path, help="the program, built with a GPU feature")
    parser.add_argument("graph", type=Path, help="a folder of edge_index, x, y and train_idx.npy")
    parser.add_argument("--seconds", type=float, default=10, help="timed, after a warm-up")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--workers", type=int, default=min(os.cpu_count() or 1, 16))
    parser.add_argument("--device", choices=["gpu", "cpu"], default="gpu", help="cpu: a dry run")
    args = parser.parse_args()
    if args.device == "gpu" and not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU: install its CUDA or ROCm build, or pass `--device cpu`")
    info = graphfeed(args, ["info"])
    if not info["symmetric"] or info["train"] < BATCH_SIZE:
        sys.exit(f"the graph must be symmetric, and have at least {BATCH_SIZE} training nodes")
    print(torch.cuda.get_device_name() if args.device == "gpu" else "A dry run on the CPU")

    with tempfile.TemporaryDirectory() as folder:
        parts = Path(folder) / "parts.npy"
        batches = max(1, round(info["nodes"] / NODES_PER_PART / PARTS_PER_BATCH))
        count = batches * PARTS_PER_BATCH
        graphfeed(args, ["partition", "--out", str(parts)], partition={"parts": count})
        peer = Peer(args, parts)
        clusters = {"kind": "cluster", "parts_per_batch": PARTS_PER_BATCH}
        neighbors = {"kind": "neighbor", "fanouts": FANOUTS, "batch_size": BATCH_SIZE}
        ratios = [
            compare(
                "Cluster batches",
                lambda: time_graphfeed(args, sampler=clusters, partition={"file": str(parts)}),
                peer.cluster,
                args.rounds,
            ),
            compare(
                "Neighbour batches",
                lambda: time_graphfeed(args, sampler=neighbors),
                peer.neighbor,
                args.rounds,
            ),
        ]
    sys.exit(min(ratios) < TARGET)


if __name__ == "__main__":
    main()
