"""PyTorch Geometric and DGL on a collection of small graphs, with the model of a graphfeed config.

compare_molecules.py runs it in each peer's environment.
"""

import argparse
import json
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from timing import measure
from training import adam

Config = dict[str, Any]


class Molecule(NamedTuple):
    x: Tensor
    edge_index: Tensor
    edge_attr: Tensor
    y: Tensor


def table(path: Path) -> Tensor:
    return torch.from_numpy(np.loadtxt(path, np.int64, delimiter=",", ndmin=2))


def one_hot(codes: Tensor) -> Tensor:
    """One product with these is faster than OGB's embedding for each column, and equal to it."""
    columns = [functional.one_hot(column.unique(return_inverse=True)[1]) for column in codes.T]
    return torch.cat(columns, 1).float()


def read(folder: Path, encode: Callable[[Tensor], Tensor]) -> dict[str, list[Molecule]]:
    def raw(name: str) -> Tensor:
        return table(folder / "raw" / f"{name}.csv.gz")

    nodes, edges = (raw(f"num-{what}-list").flatten().tolist() for what in ("node", "edge"))
    parts = (
        encode(raw("node-feat")).split(nodes),
        raw("edge").split(edges),
        encode(raw("edge-feat")).split(edges),
        raw("graph-label").flatten(),
    )
    graphs = [
        Molecule(x, torch.cat([pairs, pairs.flip(1)]).T.contiguous(), bonds.repeat(2, 1), y)
        for x, pairs, bonds, y in zip(*parts, strict=True)
    ]
    (split,) = (folder / "split").iterdir()
    return {
        side: [graphs[index] for index in table(split / f"{side}.csv.gz").flatten()]
        for side in ("train", "valid", "test")
    }


class Pyg:
    def __init__(self) -> None:
        import torch_geometric

        self.pyg = torch_geometric

    def loader(self, graphs: list[Molecule], batch_size: int, workers: int) -> Iterable[Any]:
        data = [self.pyg.data.Data(**graph._asdict()) for graph in graphs]
        options = {"num_workers": workers, "persistent_workers": workers > 0}
        return self.pyg.loader.DataLoader(data, batch_size, shuffle=True, **options)

    def unpack(self, batch: Any) -> tuple[Any, Tensor, Tensor, Tensor]:
        return batch, batch.x, batch.edge_attr, batch.y

    def layer(self, perceptron: nn.Module) -> nn.Module:
        return self.pyg.nn.GINEConv(perceptron)

    def convolve(self, layer: nn.Module, batch: Any, x: Tensor, bonds: Tensor) -> Tensor:
        return layer(x, batch.edge_index, bonds)

    def sizes(self, batch: Any) -> Tensor:
        return batch.ptr.diff()

    def pool(self, batch: Any, x: Tensor, how: str) -> Tensor:
        return self.pyg.utils.scatter(x, batch.batch, 0, batch.num_graphs, how)


class Dgl:
    def __init__(self) -> None:
        import dgl

        self.dgl = dgl

    def loader(self, graphs: list[Molecule], batch_size: int, workers: int) -> Iterable[Any]:
        data = []
        for x, (sources, destinations), bonds, y in graphs:
            graph = self.dgl.graph((sources, destinations), num_nodes=len(x))
            graph.ndata["x"], graph.edata["x"] = x, bonds
            data.append((graph, y))
        options = {"num_workers": workers, "persistent_workers": workers > 0}
        loader = self.dgl.dataloading.GraphDataLoader
        return loader(data, batch_size=batch_size, shuffle=True, **options)

    def unpack(self, batch: Any) -> tuple[Any, Tensor, Tensor, Tensor]:
        graph, y = batch
        return graph, graph.ndata["x"], graph.edata["x"], y

    def layer(self, perceptron: nn.Module) -> nn.Module:
        return self.dgl.nn.GINEConv(perceptron)

    def convolve(self, layer: nn.Module, graph: Any, x: Tensor, bonds: Tensor) -> Tensor:
        return layer(graph, x, bonds)

    def sizes(self, graph: Any) -> Tensor:
        return graph.batch_num_nodes()

    def pool(self, graph: Any, x: Tensor, how: str) -> Tensor:
        return self.dgl.ops.segment_reduce(graph.batch_num_nodes(), x, how)


class Gin(nn.Module):
    """graphfeed's `gin`: a projection, then GINE layers, of which the last gives the logits."""

    def __init__(self, peer: Pyg | Dgl, keys: Config, training: list[Molecule]) -> None:
        super().__init__()
        self.peer, self.keys, example = peer, keys, training[0]
        self.usual_size = sum(len(graph.x) for graph in training) / len(training)
        hidden, last = keys["hidden"], 4 if keys["pooling"] == "sum" else 2
        outputs = [hidden] * (keys["layers"] - 1) + [last]
        norms = {"layer": nn.LayerNorm, "batch": nn.BatchNorm1d, "none": nn.Identity}
        norm = norms[keys["normalization"]]

        def perceptron(width: int) -> nn.Module:
            first, second = nn.Linear(hidden, hidden), nn.Linear(hidden, width)
            return nn.Sequential(first, norm(hidden), nn.ReLU(inplace=True), second)

        self.atoms = nn.Linear(example.x.shape[1], hidden)
        self.bonds = nn.ModuleList(
            nn.Linear(example.edge_attr.shape[1], hidden, bias=False) for _ in outputs
        )
        self.layers = nn.ModuleList(peer.layer(perceptron(width)) for width in outputs)
        self.norms = nn.ModuleList(norm(hidden) for _ in outputs[1:])

    def forward(self, batch: Any) -> tuple[Tensor, Tensor]:
        graph, x, bonds, y = self.peer.unpack(batch)
        x = self.atoms(x)
        for index, (layer, embed) in enumerate(zip(self.layers, self.bonds, strict=True)):
            x = self.peer.convolve(layer, graph, x, embed(bonds))
            if index < len(self.norms):
                x = self.norms[index](x).relu_()
                x = functional.dropout(x, self.keys["dropout"], self.training)
        if self.keys["pooling"] != "sum":
            return self.peer.pool(graph, x, self.keys["pooling"]), y
        means, slopes = self.peer.pool(graph, x, "mean").chunk(2, 1)
        return means + slopes * (self.peer.sizes(graph)[:, None] / self.usual_size - 1), y


def stepper(model: Gin, config: Config) -> Callable[[Any], float]:
    optimizer = adam(model)
    optimizer.param_groups[0]["lr"] = config["train"]["learning_rate"]

    def step(batch: Any) -> float:
        optimizer.zero_grad()
        loss = functional.cross_entropy(*model(batch))
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


@torch.no_grad()
def roc_auc(model: Gin, batch: Any) -> float:
    logits, y = model.eval()(batch)
    odds = logits[:, 1] - logits[:, 0]
    return (odds[y == 1, None] - odds[y == 0]).sign().add(1).mean().item() / 2


def best_epoch(peer: Pyg | Dgl, config: Config, sides: dict[str, list[Molecule]]) -> list[float]:
    """The validation and test scores of the epoch with the best of the first."""
    model = Gin(peer, config["model"], sides["train"])
    step, history = stepper(model, config), []
    loader = peer.loader(sides["train"], config["sampler"]["batch_size"], 0)
    held_out = [next(iter(peer.loader(sides[s], len(sides[s]), 0))) for s in ("valid", "test")]
    for _ in range(config["train"]["epochs"]):
        model.train()
        for batch in loader:
            step(batch)
        history.append([roc_auc(model, batch) for batch in held_out])
    return max(history, key=lambda scores: scores[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", choices=["pyg", "dgl"], required=True)
    parser.add_argument("--task", choices=["load", "train", "accuracy"], required=True)
    parser.add_argument("--graph", type=Path, required=True, help="a folder in OGB's layout")
    parser.add_argument("--config", type=Path, required=True)
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--workers", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    config = tomllib.loads(args.config.read_text())
    peer = Pyg() if args.peer == "pyg" else Dgl()
    # Codes are fewer bytes to load than their one-hot columns.
    sides = read(args.graph, (lambda codes: codes) if args.task == "load" else one_hot)

    if args.task == "accuracy":
        runs = []
        for seed in range(args.seeds):
            torch.manual_seed(seed)
            runs.append(best_epoch(peer, config, sides))
        val, test = np.mean(runs, 0).tolist()
        print(json.dumps({"val_mean": val, "test_mean": test, "runs": runs}))
        return

    def size(batch: Any) -> dict[str, int]:
        _, x, bonds, _ = peer.unpack(batch)
        return {"nodes": len(x), "edges": len(bonds)}

    loader = peer.loader(sides["train"], config["sampler"]["batch_size"], args.workers)
    model = Gin(peer, config["model"], sides["train"])
    step = stepper(model, config) if args.task == "train" else None
    print(json.dumps(measure(loader, size, args.seconds, step)))


if __name__ == "__main__":
    main()
