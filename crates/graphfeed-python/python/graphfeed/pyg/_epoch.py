"""One pass over a loader, made ahead of time by threads."""

from __future__ import annotations

import os
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from .. import _graphfeed
from .._checks import Integers


class Recipe(NamedTuple):
    """How a loader makes a batch from the positions of its seeds."""

    draw: Callable[[Integers, tuple[int, int]], _graphfeed.Draw]
    gatherer: _graphfeed.Gatherer
    finish: Callable[[Integers, Any], Any]


class Workers(NamedTuple):
    threads: int
    prefetch: int
    timeout: float
    cores: set[int] | None

    def start(self, gatherer: _graphfeed.Gatherer) -> _graphfeed.Stream:
        if self.cores is None:
            return _graphfeed.Stream(gatherer, self.threads, self.prefetch)
        # A thread inherits the cores of the one that starts it.
        own = os.sched_getaffinity(0)
        os.sched_setaffinity(0, self.cores)
        try:
            return _graphfeed.Stream(gatherer, self.threads, self.prefetch)
        finally:
            os.sched_setaffinity(0, own)


@dataclass
class Progress:
    """What an epoch has handed out. Between epochs, it has no key."""

    key: int | None = None
    step: int = 0
    # A checksum of the seeds so far, which shows whether a resumed sampler repeats them.
    order: int = 0

    def advance(self, index: Integers) -> None:
        self.step, self.order = self.step + 1, zlib.crc32(index.data, self.order)


class Epoch:
    """A batch that fails raises its error in its own place, so an epoch is never silently short."""

    def __init__(
        self,
        recipe: Recipe,
        order: Iterator[Integers],
        progress: Progress,
        workers: Workers,
        length: Callable[[], int],
    ) -> None:
        self._recipe, self._order, self._progress = recipe, order, progress
        self._key = progress.key or 0
        self._workers, self._length = workers, length
        self._stream = workers.start(recipe.gatherer) if workers.threads else None
        self._pending: deque[tuple[Integers, _graphfeed.Draw]] = deque()
        self._failure: Exception | None = None
        if self._stream is not None:
            self._plan(workers.prefetch)

    def __iter__(self) -> Epoch:
        return self

    def __len__(self) -> int:
        return self._length()

    def __next__(self) -> Any:
        self._plan(1)
        if not self._pending:
            if self._failure is not None:
                raise self._failure
            self._stream, self._progress.key = None, None
            raise StopIteration
        index, draw = self._pending[0]
        if self._stream is None:
            batch = self._recipe.gatherer.make(draw)
            self._progress.advance(self._pending.popleft()[0])
        else:
            batch = self._take(self._stream)
        return self._recipe.finish(index, batch)

    def _take(self, stream: _graphfeed.Stream) -> Any:
        taken = stream.taken
        try:
            return stream.take(self._workers.timeout)
        finally:
            # After Ctrl-C or a timeout, the batch is still to come.
            if stream.taken > taken:
                self._progress.advance(self._pending.popleft()[0])
                self._plan(self._workers.prefetch)

    def _plan(self, ahead: int) -> None:
        while len(self._pending) < ahead and self._failure is None:
            try:
                if (index := next(self._order, None)) is None:
                    return
                draw = self._recipe.draw(
                    index, (self._key, self._progress.step + len(self._pending))
                )
            except Exception as error:
                self._failure = error
                return
            if self._stream is not None:
                self._stream.submit(draw)
            self._pending.append((index, draw))
