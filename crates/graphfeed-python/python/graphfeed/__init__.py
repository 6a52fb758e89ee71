"""Fast loaders for graph neural networks.

`Loader` gives batches as NumPy arrays, and hides held-out labels, target edges and the future.
`graphfeed.pyg` has drop-ins for PyTorch Geometric's loaders, and alone imports torch.
"""

import os

from . import _graphfeed
from ._dataset import Dataset, load, partition, walks
from ._loader import Loader

__all__ = ["Dataset", "Loader", "load", "partition", "walks"]
__version__ = _graphfeed.VERSION

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_graphfeed.before_fork,
        after_in_parent=_graphfeed.after_fork,
        after_in_child=_graphfeed.after_fork,
    )
