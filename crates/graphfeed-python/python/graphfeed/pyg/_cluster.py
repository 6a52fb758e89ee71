"""Cluster-GCN: a graph numbered part by part, and batches that join its parts."""

import copy
import sys
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.loader.cluster import Partition

from .. import _graphfeed
from .._checks import integers, whole
from .._dataset import Dataset, partition
from ._assembly import Subgraphs, edge_attributes, node_attributes
from ._base import ThreadedLoader
from ._columns import Columns, take
from ._epoch import Recipe
from ._lazy import Lazy
from ._tensors import check_plain, ends_of, to_numpy


class ClusterData(torch.utils.data.Dataset[Data]):
    """A drop-in for `torch_geometric.loader.ClusterData`, on graphfeed's partitioner.

    `recursive` always uses its recursive bisection. Otherwise METIS competes on small graphs.
    """

    def __init__(
        self,
        data: Data,
        num_parts: int,
        recursive: bool = False,
        save_dir: str | Path | None = None,
        filename: str | None = None,
        log: bool = True,
        keep_inter_cluster_edges: bool = False,
        sparse_format: Literal["csr", "csc"] = "csr",
    ) -> None:
        check_plain("ClusterData", data)
        if sparse_format not in ("csr", "csc"):
            raise ValueError(f"'sparse_format' must be 'csr' or 'csc', not {sparse_format!r}")
        self.num_parts = whole("num_parts", num_parts, least=1, most=max(data.num_nodes, 1))
        self.recursive, self.sparse_format = recursive, sparse_format
        self.keep_inter_cluster_edges = keep_inter_cluster_edges
        if log:
            print(f"Partitioning into {num_parts} parts...", file=sys.stderr)
        parts = partition(
            Dataset(to_numpy("edge_index", data.edge_index), num_nodes=data.num_nodes),
            self.num_parts,
            method="fast" if recursive else "auto",
            cache=None if save_dir is None else Path(save_dir, filename or ""),
        )
        self.partition = self._partition(data.edge_index, torch.from_numpy(parts))
        self.data = copy.copy(data)
        for attributes, order in (
            (node_attributes, self.partition.node_perm),
            (edge_attributes, self.partition.edge_perm),
        ):
            for key, value, dim in attributes(data, data.stores[0]):
                self.data[key] = take(value, order, dim)
        del self.data.edge_index

    def _partition(self, edge_index: Tensor, cluster: Tensor) -> Partition:
        """Numbers the nodes part by part, and sorts the edges by those numbers."""
        order = cluster.argsort(stable=True)
        bounds = torch.searchsorted(cluster[order], torch.arange(self.num_parts + 1))
        places = order.argsort().numpy()
        sources, destinations = (places[ends] for ends in ends_of("edge_index", edge_index))
        rows = _graphfeed.compress((sources, destinations), len(order), self.sparse_format == "csr")
        offsets, others, edge_order = map(torch.from_numpy, rows)
        return Partition(offsets, others, bounds, order, edge_order, self.sparse_format)

    def __len__(self) -> int:
        return len(self.partition.partptr) - 1

    def __getitem__(self, index: int) -> Data:
        """One part. With `keep_inter_cluster_edges`, the far ends keep their numbers in `data`."""
        rows, part = self.partition, range(len(self))[index]
        first, last = rows.partptr[part : part + 2].tolist()
        offsets = rows.indptr[first : last + 1]
        edges = torch.arange(int(offsets[0]), int(offsets[-1]))
        near, far = torch.repeat_interleave(offsets.diff()), rows.index[edges]
        if not self.keep_inter_cluster_edges:
            is_inner = (far >= first) & (far < last)
            edges, near, far = edges[is_inner], near[is_inner], far[is_inner] - first
        out = copy.copy(self.data)
        for attributes, chosen in zip(
            _attributes(self), (torch.arange(first, last), edges), strict=True
        ):
            for key, value, dim in attributes:
                out[key] = take(value, chosen, dim)
        if "num_nodes" in out:
            out.num_nodes = last - first
        out.edge_index = torch.stack([near, far] if rows.sparse_format == "csr" else [far, near])
        return out

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.num_parts})"


class ClusterLoader(ThreadedLoader):
    """A drop-in for `torch_geometric.loader.ClusterLoader`. It takes PyG's `ClusterData` too."""

    def __init__(self, cluster_data: ClusterData, **kwargs: Any) -> None:
        if not isinstance(getattr(cluster_data, "partition", None), Partition):
            raise TypeError(
                f"'cluster_data' must be a ClusterData, not a {type(cluster_data).__name__}"
            )
        self.cluster_data = cluster_data
        super().__init__(range(len(cluster_data)), **kwargs)
        self._adjacency = Lazy[_graphfeed.Adjacency]()
        self._native()

    def _native(self) -> _graphfeed.Adjacency:
        def make() -> _graphfeed.Adjacency:
            rows, names = self.cluster_data.partition, ("indptr", "index", "partptr")
            offsets, ends, bounds = (integers(n, to_numpy(n, getattr(rows, n))) for n in names)
            return _graphfeed.Adjacency(offsets, ends, bounds, rows.sparse_format == "csr")

        return self._adjacency.get(make)

    def _recipe(self, workspace: _graphfeed.Workspace) -> Recipe:
        adjacency, rows = self._native(), self.cluster_data.partition
        nodes, edges = map(
            Columns, _attributes(self.cluster_data), (len(rows.node_perm), len(rows.index))
        )
        subgraphs, with_ids = (
            Subgraphs(self.cluster_data.data, nodes, edges, workspace),
            bool(edges),
        )
        return Recipe(
            lambda parts, _: adjacency.draw(parts, with_ids),
            subgraphs.gatherer,
            lambda _, batch: subgraphs.assemble(batch),
        )

    def _identity(self) -> list[Any]:
        return [self._native().fingerprint()]


def _attributes(clusters: ClusterData) -> list[list[tuple[str, Any, int]]]:
    """Those of the nodes and those of the edges. The data has no `edge_index` to tell them by."""
    data, rows = copy.copy(clusters.data), clusters.partition
    data.num_nodes = len(rows.node_perm)
    data["num_edges"] = len(rows.index)
    return [list(of(data, data.stores[0])) for of in (node_attributes, edge_attributes)]
