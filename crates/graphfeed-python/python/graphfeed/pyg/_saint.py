"""GraphSAINT: the subgraphs between randomly drawn nodes, with weights that undo the bias."""

import copy
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from .. import _graphfeed
from .._checks import whole
from ._assembly import Subgraphs
from ._base import ThreadedLoader
from ._columns import Columns
from ._epoch import Recipe
from ._lazy import Lazy
from ._tensors import check_plain, ends_of, new_key

# PyG's stand-in where nothing was counted, and its cap on an edge's weight.
_NO_HITS = 0.1
_MOST_EDGE_NORM = 1e4


class _SaintLoader(ThreadedLoader):
    _kind: ClassVar[str]
    walk_length = 0

    def __init__(
        self,
        data: Data,
        batch_size: int,
        num_steps: int = 1,
        sample_coverage: int = 0,
        save_dir: str | Path | None = None,
        log: bool = True,
        **kwargs: Any,
    ) -> None:
        check_plain(type(self).__name__, data)
        if "node_norm" in data or "edge_norm" in data:
            raise ValueError(
                "the data must have no 'node_norm' or 'edge_norm': GraphSAINT sets them"
            )
        if hasattr(self, "_sample_nodes"):
            raise TypeError("overriding '_sample_nodes' is not supported: nodes are drawn in Rust")
        self.data, self.save_dir, self.log = data, save_dir, log
        self.num_steps = whole("num_steps", num_steps, least=1)
        self.sample_coverage = whole("sample_coverage", sample_coverage)
        self._batch_size = whole("batch_size", batch_size, least=1)
        self._edge_index = data.edge_index
        self._sampler = Lazy[_graphfeed.SaintSampler]()
        self.N = data.num_nodes
        self._native()
        self.E = data.edge_index.shape[1]
        super().__init__(range(self.num_steps), batch_size=1, **kwargs)
        if self.sample_coverage > 0:
            self.node_norm, self.edge_norm = self._norms()

    def _native(self) -> _graphfeed.SaintSampler:
        def make() -> _graphfeed.SaintSampler:
            edges = ends_of("edge_index", self._edge_index)
            return _graphfeed.SaintSampler(
                edges, self.N, self._kind, self._batch_size, self.walk_length
            )

        return self._sampler.get(make)

    def _recipe(self, workspace: _graphfeed.Workspace) -> Recipe:
        data, sampler = copy.copy(self.data), self._native()
        nodes, edges = [], []
        for key, value in data.items():
            if key != "edge_index" and isinstance(value, Tensor) and value.dim() > 0:
                if len(value) == self.N:
                    nodes.append((key, value, 0))
                elif len(value) == self.E:
                    edges.append((key, value, 0))
        if self.sample_coverage > 0:
            nodes.append(("node_norm", self.node_norm, 0))
            edges.append(("edge_norm", self.edge_norm, 0))
        data.num_nodes = self.N
        subgraphs = Subgraphs(data, Columns(nodes, self.N), Columns(edges, self.E), workspace)
        # Keyed by its position and not its turn, so that ranks which share the steps draw apart.
        return Recipe(
            lambda steps, place: sampler.draw((place[0], int(steps[0]))),
            subgraphs.gatherer,
            lambda _, batch: subgraphs.assemble(batch),
        )

    def _identity(self) -> list[Any]:
        draws = (self._kind, self._batch_size, self.walk_length, self.sample_coverage)
        return [self._native().fingerprint(), draws]

    def _norms(self) -> tuple[Tensor, Tensor]:
        # The key is drawn even for a cached result, so that later draws do not depend on the cache.
        key = new_key(self.generator)
        if self.save_dir is None:
            return self._count(key)
        path = Path(self.save_dir, f"graphsaint_{self._fingerprint()[:32]}.npz")
        try:
            with path.open("rb") as file, np.load(file) as saved:
                return torch.from_numpy(saved["nodes"]), torch.from_numpy(saved["edges"])
        except (FileNotFoundError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
            nodes, edges = self._count(key)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            np.savez(Path(folder, path.name), nodes=nodes.numpy(), edges=edges.numpy())
            Path(folder, path.name).replace(path)
        return nodes, edges

    def _count(self, key: int) -> tuple[Tensor, Tensor]:
        if self.log:
            print("Counting GraphSAINT's weights...", file=sys.stderr)
        trials, *counts = self._native().count_hits(self.num_steps, self.sample_coverage, key)
        node_hits, edge_hits = (torch.from_numpy(hits.astype(np.float32)) for hits in counts)
        source_hits = node_hits[torch.tensor(ends_of("edge_index", self._edge_index)[0])]
        edge_norm = (source_hits / edge_hits).clamp_(max=_MOST_EDGE_NORM).nan_to_num_(_NO_HITS)
        return trials / node_hits.clamp_(min=_NO_HITS) / self.N, edge_norm


class GraphSAINTNodeSampler(_SaintLoader):
    """A drop-in for PyG's class: `batch_size` nodes, each drawn by its out-degree."""

    _kind = "node"


class GraphSAINTEdgeSampler(_SaintLoader):
    """A drop-in for PyG's class: the ends of `batch_size` edges."""

    _kind = "edge"


class GraphSAINTRandomWalkSampler(_SaintLoader):
    """A drop-in for PyG's class: the nodes of `batch_size` walks from uniform roots."""

    _kind = "walk"

    def __init__(
        self,
        data: Data,
        batch_size: int,
        walk_length: int,
        num_steps: int = 1,
        sample_coverage: int = 0,
        save_dir: str | Path | None = None,
        log: bool = True,
        **kwargs: Any,
    ) -> None:
        self.walk_length = whole("walk_length", walk_length)
        super().__init__(data, batch_size, num_steps, sample_coverage, save_dir, log, **kwargs)
