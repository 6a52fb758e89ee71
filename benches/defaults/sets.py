"""The real data sets, each with only the keys that describe its files and name its task."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

BOTH_WAYS = {"undirected": True}


@dataclass(frozen=True)
class DataSet:
    dataset: dict[str, Any]
    task: str = "node"
    metric: str | None = None
    links: dict[str, Any] = field(default_factory=dict)

    def tables(self) -> dict[str, dict[str, Any]]:
        train = {"task": self.task} | ({"metric": self.metric} if self.metric else {})
        return {"dataset": self.dataset, "train": train, "links": self.links}


def data_sets(data: Path) -> dict[str, DataSet]:
    """`data` has a folder for each, with the files as they are published."""
    acm, cora = data / "acm-heco", data / "cora-npy"
    sides = ("train", "val", "test")
    return {
        "cora": DataSet({"path": cora}),
        "cora-no-features": DataSet(
            {"edges": cora / "edge_index.npy", "labels": cora / "y.npy"}
            | {side: cora / f"{side}_idx.npy" for side in sides}
        ),
        "cora-linqs": DataSet({"path": data / "cora-linqs"}),
        "cora-npz": DataSet({"path": data / "cora-npz/cora.npz"}),
        "cora-ml": DataSet({"path": data / "cora-ml-npz/cora_ml.npz"}),
        "pubmed": DataSet({"path": data / "pubmed-npy"}),
        "facebook": DataSet({"path": data / "facebook-musae"} | BOTH_WAYS),
        "acm": DataSet(
            {
                "edges": [
                    {"path": acm / name, "source_type": "paper", "target_type": other}
                    for name, other in (("pa.txt", "author"), ("ps.txt", "subject"))
                ],
                "features": {"path": acm / "p_feat.npz", "node_type": "paper"},
                "labels": {"path": acm / "labels.npy", "node_type": "paper"},
            }
            | {side: acm / f"{side}_60.npy" for side in sides}
        ),
        "minesweeper": DataSet({"path": data / "heterophilous/minesweeper.npz"} | BOTH_WAYS),
        "chameleon": DataSet({"path": data / "heterophilous/chameleon_filtered.npz"} | BOTH_WAYS),
        "texas": DataSet({"path": data / "texas-geomgcn"} | BOTH_WAYS),
        "airports": DataSet({"path": data / "airports-europe"} | BOTH_WAYS),
        "blogcatalog": DataSet({"path": data / "blogcatalog"} | BOTH_WAYS),
        "ppi": DataSet({"path": data / "ppi-node2vec"}),
        "traffic": DataSet(
            {"path": data / "wiki-chameleon", "labels": {"transform": "log"}} | BOTH_WAYS,
            task="regression",
            metric="r2",
        ),
        "molbace": DataSet({"path": data / "ogbg-molbace"}, task="graph"),
        "lastfm": DataSet(
            {
                "edges": {
                    "path": data / "lastfm/data1.txt",
                    "source": 0,
                    "target": 1,
                    "source_type": "user",
                    "target_type": "artist",
                }
            },
            task="link",
            links={"test": data / "lastfm/test1.txt", "hits": [20]},
        ),
        "umls": DataSet(
            {"edges": {"path": data / "umls/train.txt", "source": 0, "target": 2, "type": 1}},
            task="link",
            links={"val": data / "umls/valid.txt", "test": data / "umls/test.txt"},
        ),
    }
