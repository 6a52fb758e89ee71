"""The library's own loader, with batches as arrays."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from . import _graphfeed
from ._checks import whole
from ._dataset import Dataset, Path
from ._settings import flatten

Batch = dict[str, NDArray[Any]]


class Loader:
    """The training batches of a config, a store, a data folder or a `Dataset`.

    `settings` holds any keys of a config, dotted or nested. The other arguments are short for the
    most used ones. A batch depends only on the seed, the epoch and the step.
    """

    def __init__(
        self,
        source: Path | Dataset | None = None,
        settings: Mapping[str, Any] | None = None,
        *,
        fanouts: Sequence[int] | None = None,
        batch_size: int | None = None,
        seed: int | None = None,
        workers: int | None = None,
        memory_mib: int | None = None,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        if not isinstance(source, str | os.PathLike | Dataset | None):
            raise TypeError(f"'source' must be a path or a Dataset, not a {type(source).__name__}")
        if not isinstance(settings, Mapping | None):
            raise TypeError(f"'settings' must be a mapping, not a {type(settings).__name__}")
        shard = {"rank": rank, "world_size": world_size}
        short = {
            "seed": seed,
            "sampler": {"fanouts": fanouts, "batch_size": batch_size},
            "loader": {"workers": workers, "memory_mib": memory_mib, **shard},
        }
        keys = [*flatten(settings or {}), *flatten(short)]
        if isinstance(source, Dataset):
            self._native = _graphfeed.Loader(None, source._native, keys)
        else:
            self._native = _graphfeed.Loader(source, None, keys)
        self._passes = 0
        self._has_begun = False

    def __len__(self) -> int:
        """The batches in an epoch, which are as many on every rank."""
        return self._native.steps

    def __iter__(self) -> Iterator[Batch]:
        """The next epoch; after `load_state_dict`, the rest of the saved one."""
        epoch, step = self._native.position
        if self._has_begun and step > 0:
            return self.epoch(epoch + 1)
        return self._begin()

    def epoch(self, number: int) -> Iterator[Batch]:
        """The batches of one epoch, counted from 0."""
        self._native.seek(whole("number", number, most=2**32), 0)
        return self._begin()

    def state_dict(self) -> dict[str, Any]:
        """Where the loader stands. It counts the batches handed out, not those made ahead."""
        return json.loads(self._native.state())

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Goes on from a state, with any number of workers. Another loader's state is refused."""
        self._native.restore(json.dumps(state))
        self._passes += 1
        self._has_begun = False

    def _begin(self) -> Iterator[Batch]:
        self._passes += 1
        self._has_begun = True
        return self._batches(self._passes, len(self) - self._native.position[1])

    def _batches(self, own_pass: int, count: int) -> Iterator[Batch]:
        for _ in range(count):
            if own_pass != self._passes:
                raise RuntimeError("the loader has moved on: it serves one iterator at a time")
            yield self._native.take()
