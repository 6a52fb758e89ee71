"""Write a published graph as make_graph.py writes its own, with 60% of the nodes for training."""

import argparse
import csv
import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from make_graph import Ints, edge_index, save, sorted_unique

TRAIN, VAL = 0.6, 0.2
Arrays = tuple[Ints, NDArray[Any], Ints]


def read_facebook(folder: Path) -> Arrays:
    """MUSAE's Facebook pages (Rozemberczki, Allen and Sarkar 2021)."""
    edges = np.loadtxt(folder / "facebook_edges.csv", np.int64, delimiter=",", skiprows=1).T
    words = json.loads((folder / "facebook.json").read_text())
    x = np.zeros((len(words), 1 + max(map(max, words.values()))), dtype=np.float32)
    for node, columns in words.items():
        x[int(node), columns] = 1
    with (folder / "facebook_target.csv").open(encoding="utf-8", newline="") as file:
        kinds = [row["page_type"] for row in csv.DictReader(file)]
    return edges, x, np.unique(kinds, return_inverse=True)[1]


def read_arrays(folder: Path) -> Arrays:
    packed = folder / "x.npz"
    x = np.load(packed)["x"] if packed.exists() else np.load(folder / "x.npy")
    return np.load(folder / "edge_index.npy"), x, np.load(folder / "y.npy")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="MUSAE's Facebook files, or edge_index, x and y")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    read = read_facebook if (args.data / "facebook.json").exists() else read_arrays
    edges, x, y = read(args.data)
    low, high = np.sort(edges[:, edges[0] != edges[1]].astype(np.int64), axis=0)
    edges = edge_index(sorted_unique(low * len(y) + high), np.arange(len(y)))
    order = np.random.default_rng(0).permutation(len(y))
    save(args.out, {"edge_index": edges, "x": x.astype(np.float32), "y": y}, order, TRAIN, VAL)


if __name__ == "__main__":
    main()
