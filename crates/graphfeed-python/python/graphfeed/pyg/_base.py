"""What all our loaders share: torch's `DataLoader` arguments, on threads, with a state to save."""

import dataclasses
import hashlib
import itertools
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader
from torch.utils.data._utils.pin_memory import pin_memory

from .. import _graphfeed
from .._checks import whole
from ._epoch import Epoch, Progress, Recipe, Workers
from ._lazy import Lazy
from ._order import epoch_order, positions
from ._tensors import new_key, to_numpy

_MOST_WORKERS = 1024
_MOST_PREFETCHED = 1 << 16


class ThreadedLoader(DataLoader[int]):
    """A `DataLoader` over `range(seeds)`, whose workers are threads in Rust."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # Lightning passes these when it builds a loader again with a sampler of its own.
        kwargs.pop("dataset", None)
        kwargs.pop("collate_fn", None)
        whole("num_workers", kwargs.get("num_workers", 0), most=_MOST_WORKERS)
        super().__init__(*args, **kwargs)
        self._workspace = Lazy[_graphfeed.Workspace]()
        self._progress, self._is_resuming = Progress(), False
        self._cores: set[int] | None = None
        self._check_workers()

    def _recipe(self, workspace: _graphfeed.Workspace) -> Recipe:
        """Looks at the data's attributes as they are now."""
        raise NotImplementedError

    def _identity(self) -> list[Any]:
        """The tensors and plain values that decide the batches."""
        raise NotImplementedError

    def __call__(self, index: Tensor | Sequence[int]) -> Any:
        """One batch, from the seeds at these positions."""
        recipe = self._recipe(self._workspace.get(_graphfeed.Workspace))
        chosen = positions(index, self._seed_count())
        draw = recipe.draw(chosen, (new_key(self.generator), 0))
        return recipe.finish(chosen, recipe.gatherer.make(draw))

    def __iter__(self) -> Epoch:  # type: ignore[override]
        workers, recipe = self._workers(), self._recipe(self._workspace.get(_graphfeed.Workspace))
        saved = self._progress if self._is_resuming else Progress()
        key = new_key(self.generator) if saved.key is None else saved.key
        order, progress = epoch_order(self, self._seed_count(), key), Progress(key)
        if saved.key is not None:
            for index in itertools.islice(order, saved.step):
                progress.advance(index)
            if progress != saved:
                raise ValueError(
                    "the sampler does not repeat the saved epoch: restore its state too"
                )
        self._progress, self._is_resuming = progress, False
        return Epoch(self._pinning(recipe), order, progress, workers, self.__len__)

    def state_dict(self) -> dict[str, Any]:
        """Where the latest epoch stands. It counts the batches handed out, not those made ahead."""
        return {**dataclasses.asdict(self._progress), "fingerprint": self._fingerprint()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Has the next pass give the rest of the saved epoch, with any number of workers."""
        if not isinstance(state, Mapping) or set(state) != {"key", "step", "order", "fingerprint"}:
            raise ValueError("this is no state of a graphfeed.pyg loader")
        if state["fingerprint"] != self._fingerprint():
            raise ValueError("the state is another loader's: the graph, seeds or settings differ")
        key = None if state["key"] is None else whole("key", state["key"])
        self._progress = Progress(key, whole("step", state["step"]), whole("order", state["order"]))
        self._is_resuming = True

    @contextmanager
    def enable_cpu_affinity(
        self, loader_cores: Sequence[int | Sequence[int]] | None = None
    ) -> Iterator[None]:
        """Keeps the workers that start meanwhile on these cores; by default, on the first ones."""
        if self.num_workers == 0:
            raise ValueError("'enable_cpu_affinity' needs at least one worker")
        if not hasattr(os, "sched_setaffinity"):
            raise ValueError("'enable_cpu_affinity' is not supported on this system")
        allowed = os.sched_getaffinity(0)
        groups = loader_cores or sorted(allowed)[: self.num_workers]
        cores = {core for g in groups for core in (g if isinstance(g, Sequence) else [g])}
        if not cores <= allowed:
            raise ValueError(f"'loader_cores' must be among {sorted(allowed)}, not {loader_cores}")
        earlier, self._cores = self._cores, cores
        try:
            yield
        finally:
            self._cores = earlier

    def _seed_count(self) -> int:
        return len(self.dataset)  # type: ignore[arg-type]

    def _check_workers(self) -> None:
        self._workers()

    def _workers(self) -> Workers:
        for name in ("worker_init_fn", "multiprocessing_context", "pin_memory_device"):
            if getattr(self, name, None):
                raise ValueError(f"'{name}' is not supported: the workers are threads in Rust")
        if self.batch_sampler is None:
            raise ValueError("'batch_size' must not be None, unless a 'batch_sampler' is given")
        threads = whole("num_workers", self.num_workers, most=_MOST_WORKERS)
        if self.timeout and not threads:
            raise ValueError("'timeout' needs at least one worker")
        factor = 2 if self.prefetch_factor is None else self.prefetch_factor
        prefetch = min(threads * whole("prefetch_factor", factor, least=1), _MOST_PREFETCHED)
        return Workers(threads, prefetch, self.timeout, self._cores)

    def _pinning(self, recipe: Recipe) -> Recipe:
        if not self.pin_memory:
            return recipe
        if not torch.cuda.is_available():
            warnings.warn("'pin_memory' is set, but there is no CUDA device", stacklevel=3)
            return recipe
        return recipe._replace(finish=lambda *made: pin_memory(recipe.finish(*made)))

    def _fingerprint(self) -> str:
        digest = hashlib.sha256()
        for part in [self._seed_count(), self.batch_size, self.drop_last, *self._identity()]:
            is_tensor = isinstance(part, Tensor)
            digest.update(to_numpy("seeds", part).tobytes() if is_tensor else repr(part).encode())
        return digest.hexdigest()
