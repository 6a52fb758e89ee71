"""The graphs and loaders that the Python benchmarks share."""

from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric import loader
from torch_geometric.data import Data, HeteroData

import graphfeed
from graphfeed import pyg

SIDES = {"pyg": loader, "graphfeed": pyg}
TASKS = ("neighbor", "link", "typed", "timed", "cluster", "graphs")
BATCH_SIZE = 1024
FANOUTS = [15, 10, 5]
TYPED_FANOUTS = [5, 5, 3]
MOST_LINKS = 200_000
NODES_PER_PART = 160
PARTS_PER_BATCH = 32
GRAPHS_PER_BATCH = 32
# A smaller graph has few training nodes, so all its nodes are seeds.
FEWEST_SEEDS = 10_000


def read_graphs(raw: Path) -> list[Data]:
    """OGB's small graphs as its own reader gives them. PyG loads a list faster than a data set."""

    def table(name: str) -> Tensor:
        return torch.from_numpy(
            np.loadtxt(raw / f"{name}.csv.gz", np.int64, delimiter=",", ndmin=2)
        )

    nodes, edges = (table(f"num-{of}-list").flatten().tolist() for of in ("node", "edge"))
    columns = (
        table("node-feat").split(nodes),
        *(table(n).split(edges) for n in ("edge", "edge-feat")),
    )
    return [
        Data(
            x.clone(),
            torch.stack([ends, ends.flip(1)], 1).reshape(-1, 2).t().contiguous(),
            bonds.repeat_interleave(2, 0),
            y,
            num_nodes=len(x),
        )
        for x, ends, bonds, y in zip(*columns, table("graph-label").split(1), strict=True)
    ]


def read(path: Path) -> tuple[Any, Tensor]:
    """A graph and its seeds, from what `graphfeed.load` reads or from a `.txt` of timed edges."""
    if (path / "raw/graph-label.csv.gz").exists():
        graphs = read_graphs(path / "raw")
        return graphs, torch.arange(len(graphs))
    if path.suffix == ".txt":
        events = torch.from_numpy(np.loadtxt(path, dtype=np.int64)).t().contiguous()
        x = torch.randn(int(events[:2].max()) + 1, 128)
        return Data(x, events[:2], edge_time=events[2]), events[1]
    dataset = graphfeed.load(path)
    if len(dataset.node_types) > 1:
        typed = HeteroData()
        for name, count in dataset.node_types.items():
            features = dataset.features(name)
            typed[name].x = torch.randn(count, 128) if features is None else torch.tensor(features)
        for relation in dataset.relations:
            typed[relation].edge_index = torch.from_numpy(dataset.edge_index(relation[1]))
        return typed, torch.arange(typed.node_stores[0].num_nodes)
    # Copies, so that the features lie in memory that torch allocated, as a user's do.
    x, y = torch.tensor(dataset.features()), torch.tensor(dataset.labels())
    edge_index = torch.from_numpy(dataset.edge_index()).flip(0)
    seeds = torch.from_numpy(dataset.splits()["train"])
    return Data(x, edge_index, y=y), seeds if len(seeds) >= FEWEST_SEEDS else torch.arange(len(x))


def halved(data: Data) -> HeteroData:
    """Two node types, the first and the second half of the nodes, with four relations."""
    typed, half = HeteroData(), data.num_nodes // 2
    typed["first"].x, typed["second"].x = data.x[:half], data.x[half:]
    typed["first"].y, is_second = data.y[:half], data.edge_index >= half
    for source, from_type in enumerate(typed.node_types):
        for destination, to_type in enumerate(typed.node_types):
            kept = (is_second[0] == source) & (is_second[1] == destination)
            offsets = half * torch.tensor([[source], [destination]])
            typed[from_type, "to", to_type].edge_index = data.edge_index[:, kept] - offsets
    return typed


@dataclass
class Workload:
    name: str
    data: Any
    options: dict[str, Any]

    @classmethod
    def of(cls, task: str, data: Any, seeds: Tensor) -> "Workload":
        torch.manual_seed(0)
        options = {"num_neighbors": FANOUTS, "batch_size": BATCH_SIZE, "shuffle": True}
        if task == "cluster":
            return cls("ClusterLoader", data, {"batch_size": PARTS_PER_BATCH, "shuffle": True})
        if task == "graphs":
            return cls("DataLoader", data, {"batch_size": GRAPHS_PER_BATCH, "shuffle": True})
        if task == "link":
            links = data.edge_index[:, torch.randperm(data.num_edges)[:MOST_LINKS]]
            more = {"edge_label_index": links, "neg_sampling": "binary"}
            return cls("LinkNeighborLoader", data, options | more)
        options["input_nodes"] = seeds
        if task == "typed":
            data = data if isinstance(data, HeteroData) else halved(data)
            seeds = seeds[seeds < data.node_stores[0].num_nodes]
            options |= {"input_nodes": (data.node_types[0], seeds), "num_neighbors": TYPED_FANOUTS}
        elif task == "timed" and "edge_time" in data:
            options |= {"time_attr": "edge_time", "input_time": data.edge_time}
        elif task == "timed":
            data = Data(**data.to_dict(), time=torch.randperm(data.num_nodes))
            options["time_attr"] = "time"
        return cls("NeighborLoader", data, options)

    def build(self, side: ModuleType) -> Any:
        """A loader from nothing but the data, with the default of no workers."""
        source = self.data
        if self.name == "ClusterLoader":
            source = side.ClusterData(source, -(-source.num_nodes // NODES_PER_PART), log=False)
        built = getattr(side, self.name)(source, **self.options)
        if self.name == "DataLoader":
            # Ours packs the graphs when the first pass starts.
            iter(built)
        return built

    def vary(self, side: ModuleType, built: Any, workers: int, **options: Any) -> Any:
        """A loader with other workers, which shares the tables of `built`."""
        options |= {**self.options, "num_workers": workers, "persistent_workers": workers > 0}
        if self.name == "ClusterLoader":
            return side.ClusterLoader(built.cluster_data, **options)
        if self.name == "DataLoader":
            return side.DataLoader(self.data, **options)
        sampler = built.node_sampler if self.name == "NeighborLoader" else built.link_sampler
        return getattr(side, self.name)(self.data, neighbor_sampler=sampler, **options)

    def variants(self, side: ModuleType) -> list[dict[str, Any]]:
        """The settings to try, for two cores. PyG's workers may slice the features, or leave it."""
        variants: list[dict[str, Any]] = [{"workers": workers} for workers in (0, 1, 2)]
        if side is loader and "Neighbor" in self.name:
            variants += [{"workers": workers, "filter_per_worker": False} for workers in (1, 2)]
        return variants
