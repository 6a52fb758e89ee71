"""Write the examples' made-up tables: papers in fields, their authors, and friends in circles."""

import csv
import random
from collections.abc import Iterable, Sequence
from pathlib import Path

FIELDS = ("biology", "physics", "history")
PAPERS, AUTHORS, FEATURES = 450, 150, 6
PEOPLE, CIRCLE, FRIENDS = 400, 20, 5
LOYALTY = 0.9  # The chance that a link stays within its field or circle.


def write(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with (Path(__file__).parent / name).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def near(rng: random.Random, node: int, count: int, groups: int) -> int:
    """One of `count` nodes, most likely in the group of `node`."""
    stays = rng.random() < LOYALTY
    return rng.randrange(node % groups, count, groups) if stays else rng.randrange(count)


def main() -> None:
    rng, fields = random.Random(0), len(FIELDS)

    def features(paper: int) -> list[str]:
        means = (0.5 * (column % fields == paper % fields) for column in range(FEATURES))
        return [f"{rng.gauss(mean, 1):.1f}" for mean in means]

    header = ["id", "field", *(f"word_{column}" for column in range(FEATURES))]
    write(
        "papers.csv", header, ([f"p{p}", FIELDS[p % fields], *features(p)] for p in range(PAPERS))
    )
    writes = {(near(rng, p, AUTHORS, fields), p) for p in range(PAPERS) for _ in range(2)}
    write("writes.csv", ["author", "paper"], ((f"a{a}", f"p{p}") for a, p in sorted(writes)))
    cites = {(p, near(rng, p, PAPERS, fields)) for p in range(PAPERS)}
    write(
        "cites.csv", ["source", "target"], ((f"p{p}", f"p{q}") for p, q in sorted(cites) if p != q)
    )
    drawn = (
        (u, near(rng, u, PEOPLE, PEOPLE // CIRCLE)) for u in range(PEOPLE) for _ in range(FRIENDS)
    )
    write(
        "friends.csv",
        ["source", "target"],
        sorted({(min(p), max(p)) for p in drawn if p[0] != p[1]}),
    )


if __name__ == "__main__":
    main()
