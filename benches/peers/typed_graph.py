"""A typed graph cut from one of make_graph.py's: its first half are papers, the rest authors."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workload import Graph, Ints

NODE_TYPES = ("paper", "author")
# Each (source type, relation, destination type), with its fan-outs from the seeds outward.
FANOUTS = {
    ("paper", "cites", "paper"): (10, 5, 3),
    ("author", "writes", "paper"): (5, 5, 2),
    ("paper", "rev_writes", "author"): (5, 5, 2),
    ("author", "knows", "author"): (5, 3, 2),
}


@dataclass(frozen=True)
class TypedGraph:
    plain: Graph

    def span(self, node_type: str) -> slice:
        half = self.plain.nodes // 2
        return slice(0, half) if node_type == "paper" else slice(half, self.plain.nodes)

    def count(self, node_type: str) -> int:
        span = self.span(node_type)
        return int(span.stop - span.start)

    def edges(self, source_type: str, destination_type: str) -> tuple[Ints, Ints]:
        """Sources and destinations, numbered within their types, and sorted by destination."""
        dst, src = self.plain.array("edge_index")
        sources, destinations = self.span(source_type), self.span(destination_type)
        kept = (sources.start <= src) & (src < sources.stop)
        kept &= (destinations.start <= dst) & (dst < destinations.stop)
        return src[kept] - sources.start, dst[kept] - destinations.start

    def values(self, name: str, node_type: str) -> NDArray[Any]:
        return np.array(self.plain.mapped(name)[self.span(node_type)])

    def seeds(self) -> Ints:
        train = self.plain.array("train_idx")
        return train[train < self.count("paper")]

    def write(self, folder: Path, job: Path) -> Path:
        """Writes the arrays that `job` names, and returns its copy beside them."""
        for source, relation, destination in FANOUTS:
            if not relation.startswith("rev_"):
                np.save(folder / f"{relation}.npy", np.stack(self.edges(source, destination)))
        for node_type in NODE_TYPES:
            np.save(folder / f"{node_type}_x.npy", self.values("x", node_type))
        np.save(folder / "y.npy", self.values("y", "paper"))
        np.save(folder / "train_idx.npy", self.seeds())
        return Path(shutil.copy(job, folder))


def hop_fanouts() -> list[dict[tuple[str, str, str], int]]:
    """For each layer, the input layer first, each relation's fan-out."""
    hops = range(len(next(iter(FANOUTS.values()))))
    return [{key: fanouts[hop] for key, fanouts in FANOUTS.items()} for hop in reversed(hops)]
