"""The seeds of each batch of an epoch, as positions in a loader's input."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch.utils.data import BatchSampler, DataLoader, RandomSampler, SequentialSampler

from .._checks import Integers, integers
from ._tensors import check_ids, to_numpy


def epoch_order(loader: DataLoader[int], count: int, key: int) -> Iterator[Integers]:
    """The same key gives the same order, unless a sampler has a state of its own."""
    batches: Any = loader.batch_sampler
    generator = torch.Generator().manual_seed(key)
    order = _whole(batches.sampler, loader, generator) if type(batches) is BatchSampler else None
    if order is not None:
        size = batches.batch_size
        return (order[first : first + size] for first in range(0, len(batches) * size, size))
    return (positions(batch, count) for batch in _drawing_from(generator, batches))


def positions(batch: Any, count: int) -> Integers:
    index = integers("index", to_numpy("index", batch))
    check_ids("index", index, count)
    return index.copy()


def _whole(sampler: Any, loader: Any, generator: torch.Generator) -> Integers | None:
    """The order of torch's two usual samplers, which would make a Python int of each seed."""
    if type(sampler) not in (SequentialSampler, RandomSampler):
        return None
    count = len(loader.dataset)
    if not len(sampler) == len(sampler.data_source) == count:
        return None
    if type(sampler) is SequentialSampler:
        return torch.arange(count, device="cpu").numpy()
    if sampler.replacement or sampler.generator is not loader.generator:
        return None
    return torch.randperm(count, generator=generator, device="cpu").numpy()


def _drawing_from(generator: torch.Generator, batches: Iterable[Any]) -> Iterator[Any]:
    """Has a sampler draw from `generator` where it would use torch's default one.

    Otherwise its draws would mix with the model's, in an order that depends on the prefetching.
    """
    state, iterator = generator.get_state(), None
    while True:
        outer = torch.get_rng_state()
        torch.set_rng_state(state)
        try:
            iterator = iter(batches) if iterator is None else iterator
            batch = next(iterator, None)
            state = torch.get_rng_state()
        finally:
            torch.set_rng_state(outer)
        if batch is None:
            return
        yield batch
