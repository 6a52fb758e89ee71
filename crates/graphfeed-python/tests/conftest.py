import pytest
import torch
from torch_geometric import typing


@pytest.fixture(autouse=True)
def _seeded() -> None:
    torch.manual_seed(0)


@pytest.fixture
def extensions() -> None:
    """For tests that run PyG's own loaders."""
    if not (typing.WITH_PYG_LIB and typing.WITH_TORCH_SPARSE):
        pytest.skip("PyG's own loaders need pyg-lib and torch-sparse")
