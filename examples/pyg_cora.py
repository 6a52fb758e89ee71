"""Trains PyG's GraphSAGE on Cora with five seeds. Only the loader's import is graphfeed's.

python examples/pyg_cora.py FOLDER           # FOLDER holds the ind.cora.* files, or gets them
python examples/pyg_cora.py FOLDER --theirs  # PyG's own loader, which needs pyg-lib
"""

import argparse
import statistics
from pathlib import Path

import torch
import torch.nn.functional as F
from torch_geometric.data import Data
from torch_geometric.datasets import Planetoid
from torch_geometric.io import read_planetoid_data
from torch_geometric.nn import GraphSAGE

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("folder", type=Path)
parser.add_argument("--theirs", action="store_true")
parser.add_argument("--seeds", type=int, default=5)
args = parser.parse_args()

if args.theirs:
    from torch_geometric.loader import NeighborLoader
else:
    from graphfeed.pyg import NeighborLoader


def test_accuracy(data: Data) -> float:
    """That of the epoch with the best validation accuracy."""
    loader = NeighborLoader(data, [10, 10], data.train_mask, batch_size=64, shuffle=True)
    model = GraphSAGE(data.num_features, 32, num_layers=2, out_channels=7, dropout=0.5)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    scores = []
    for _ in range(10):
        model.train()
        for batch in loader:
            optimizer.zero_grad()
            out = model(batch.x, batch.edge_index)[: batch.batch_size]
            F.cross_entropy(out, batch.y[: batch.batch_size]).backward()
            optimizer.step()
        with torch.no_grad():
            is_right = model.eval()(data.x, data.edge_index).argmax(1) == data.y
        scores.append(
            [float(is_right[mask].float().mean()) for mask in (data.val_mask, data.test_mask)]
        )
    return max(scores, key=lambda score: score[0])[1]


if (args.folder / "ind.cora.x").exists():
    cora = read_planetoid_data(str(args.folder), "cora")
else:
    cora = Planetoid(str(args.folder), "Cora")[0]
accuracies = []
for seed in range(args.seeds):
    torch.manual_seed(seed)
    accuracies.append(test_accuracy(cora))
    print(f"seed {seed}: {accuracies[-1]:.3f}")
print(f"test accuracy: {statistics.mean(accuracies):.3f} ± {statistics.pstdev(accuracies):.3f}")
