"""Drop-ins for PyTorch Geometric's loaders. They need neither pyg-lib nor torch-sparse.

from graphfeed.pyg import NeighborLoader  # was: torch_geometric.loader
"""

from ._cluster import ClusterData, ClusterLoader
from ._graphs import DataLoader
from ._neighbor import LinkNeighborLoader, NeighborLoader
from ._saint import GraphSAINTEdgeSampler, GraphSAINTNodeSampler, GraphSAINTRandomWalkSampler
from ._sampler import NeighborSampler

__all__ = [
    "ClusterData",
    "ClusterLoader",
    "DataLoader",
    "GraphSAINTEdgeSampler",
    "GraphSAINTNodeSampler",
    "GraphSAINTRandomWalkSampler",
    "LinkNeighborLoader",
    "NeighborLoader",
    "NeighborSampler",
]
