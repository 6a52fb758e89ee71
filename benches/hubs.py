"""Write a sparse random graph as `OUT/flat`, and with a few huge hubs added as `OUT/hubs`."""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]

FEATURES = 32
CLASSES = 8
SPLIT_ENDS = (0.02, 0.03)


def both_ways(pairs: Ints, nodes: int) -> Ints:
    """Each pair and its reverse once, without loops, sorted by (source, target)."""
    one, other = pairs[:, pairs[0] != pairs[1]]
    keys = np.sort(np.concatenate((one * nodes + other, other * nodes + one)))
    return np.stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], nodes))


def write_graph(out: Path, pairs: Ints, nodes: int, seed: int) -> None:
    rng = np.random.default_rng([seed, 1])
    out.mkdir(parents=True, exist_ok=True)
    y = rng.integers(CLASSES, size=nodes)
    x = rng.standard_normal((nodes, FEATURES), dtype=np.float32)
    x[np.arange(nodes), y] += 2
    splits = np.split(rng.permutation(nodes), [int(nodes * end) for end in SPLIT_ENDS])
    for name, ids in zip(("train", "val", "test"), splits, strict=True):
        np.save(out / f"{name}_idx.npy", np.sort(ids))
    edges = both_ways(pairs, nodes)
    np.save(out / "x.npy", x)
    np.save(out / "y.npy", y)
    np.save(out / "edge_index.npy", edges)
    np.save(out / "edge_weight.npy", (1 + edges.sum(axis=0) % 4).astype(np.float32))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--nodes", type=int, default=2_000_000)
    parser.add_argument("--degree", type=int, default=6, help="the mean degree without hubs")
    parser.add_argument("--hubs", type=int, default=4)
    parser.add_argument("--hub-degree", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    pairs = [rng.integers(args.nodes, size=(2, args.nodes * args.degree // 2))]
    write_graph(args.out / "flat", pairs[0], args.nodes, args.seed)
    for hub in rng.choice(args.nodes, args.hubs, replace=False):
        spokes = rng.choice(args.nodes, args.hub_degree, replace=False)
        pairs.append(np.stack((np.full_like(spokes, hub), spokes)))
    write_graph(args.out / "hubs", np.concatenate(pairs, axis=1), args.nodes, args.seed)


if __name__ == "__main__":
    main()
