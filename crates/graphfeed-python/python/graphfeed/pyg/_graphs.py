"""The loader for data sets of many small graphs."""

from typing import Any

import torch_geometric
from torch.utils.data import ConcatDataset, Subset
from torch_geometric.data import Dataset, InMemoryDataset

from .. import _graphfeed
from ._base import ThreadedLoader
from ._epoch import Recipe
from ._lazy import Lazy
from ._packing import Packed, UnpackableError


class DataLoader(ThreadedLoader, torch_geometric.loader.DataLoader):
    """A drop-in for `torch_geometric.loader.DataLoader`.

    Its first pass copies the graphs into columns, from which batches are cut in Rust. Where that
    cannot be done, it is PyG's loader, and `why_unpacked` gives the reason.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = False,
        follow_batch: list[str] | None = None,
        exclude_keys: list[str] | None = None,
        **kwargs: Any,
    ) -> None:
        self._packed = Lazy[Packed | str]()
        super().__init__(dataset, batch_size, shuffle, follow_batch, exclude_keys, **kwargs)

    def why_unpacked(self) -> str | None:
        """`None` if the batches are made in Rust."""
        packed = self._pack()
        return packed if isinstance(packed, str) else None

    def __iter__(self) -> Any:
        if self.why_unpacked() is None:
            return super().__iter__()
        return torch_geometric.loader.DataLoader.__iter__(self)

    def _check_workers(self) -> None:
        if self._needs_torch() is None:
            super()._check_workers()

    def _needs_torch(self) -> str | None:
        if not _is_fixed(self.dataset):
            return "the data set has a transform, or makes its items when they are asked for"
        if self.worker_init_fn or self.multiprocessing_context or self.batch_sampler is None:
            return "'worker_init_fn', 'multiprocessing_context' or 'batch_size=None' is given"
        return None

    def _pack(self) -> Packed | str:
        def make() -> Packed | str:
            graphs = [self.dataset[index] for index in range(self._seed_count())]
            try:
                return Packed(graphs, self.follow_batch, self.exclude_keys)
            except UnpackableError as error:
                return str(error)

        if (reason := self._needs_torch()) is not None:
            return reason
        packed = self._packed.get(make)
        if isinstance(packed, Packed) and packed.count != self._seed_count():
            self._packed = Lazy()
        return self._packed.get(make)

    def _require_packed(self) -> Packed:
        if isinstance(packed := self._pack(), str):
            raise ValueError(f"this needs graphs that can be packed, but {packed}")
        return packed

    def _recipe(self, workspace: _graphfeed.Workspace) -> Recipe:
        packed = self._require_packed()
        return Recipe(
            lambda graphs, _: packed.native.draw(graphs),
            _graphfeed.Gatherer(workspace, [], [], False),
            packed.assemble,
        )

    def _identity(self) -> list[Any]:
        return self._require_packed().identity()


def _is_fixed(dataset: Any) -> bool:
    """Whether its items are in memory, and the same each time that they are asked for."""
    kind: Any = type(dataset)
    if kind is Subset:
        return _is_fixed(dataset.dataset)
    if kind is ConcatDataset:
        return all(map(_is_fixed, dataset.datasets))
    if isinstance(dataset, InMemoryDataset):
        is_stock = kind.get is InMemoryDataset.get and kind.__getitem__ is Dataset.__getitem__
        return is_stock and dataset.transform is None
    return kind in (list, tuple)
