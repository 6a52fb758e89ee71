"""Signals, forks, exits and changing inputs. A test that would hang is ended by a deadline."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pytest
import torch

import graphfeed
from graphfeed import _graphfeed, pyg
from graphs import epoch, plain_graph

DEADLINE = 300
pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /proc"),
    pytest.mark.filterwarnings("ignore:This process", "ignore:This DataLoader will create"),
]


def wide_loader(workers: int = 2) -> pyg.NeighborLoader:
    """Its features are large enough for the system to unmap them when they are freed."""
    data = plain_graph(10_000, 100_000)
    data.x = torch.arange(10_000.0).repeat(1024, 1).t().contiguous()
    return pyg.NeighborLoader(data, [5, 5], torch.arange(2000), batch_size=100, num_workers=workers)


def in_child(work: Callable[[], bool]) -> int:
    if (child := os.fork()) == 0:
        signal.alarm(DEADLINE)
        # torch's own threads do not survive a fork either.
        torch.set_num_threads(1)
        status = 1
        try:
            status = 0 if work() else 2
        finally:
            os._exit(status)
    return os.waitpid(child, 0)[1]


@contextmanager
def interrupted() -> Iterator[None]:
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        yield


def threads() -> int:
    return len(os.listdir("/proc/self/task"))  # noqa: PTH208


def test_ctrl_c_ends_endless_counting() -> None:
    data = plain_graph()
    with interrupted():
        pyg.GraphSAINTNodeSampler(data, 5, sample_coverage=10**15, log=False)


def test_waiting_heeds_ctrl_c_and_timeouts_and_loses_no_batch() -> None:
    loader = pyg.NeighborLoader(plain_graph(), [2], batch_size=7, num_workers=1)
    expected = [batch[None, "n_id"][2] for batch in epoch(loader)]
    # This holds the workers up for as long as the test likes.
    _graphfeed.before_fork()
    try:
        torch.manual_seed(0)
        batches = iter(loader)
        with interrupted():
            next(batches)
        loader.timeout = 0.01
        with pytest.raises(RuntimeError, match="timed out"):
            next(iter(loader))
    finally:
        _graphfeed.after_fork()
    assert [batch.n_id.tolist() for batch in batches] == expected


def test_dropped_iterators_leave_no_threads() -> None:
    loader = pyg.NeighborLoader(plain_graph(), [2], num_workers=3)
    before = threads()
    for _ in range(300):
        next(iter(loader))
    deadline = time.monotonic() + DEADLINE
    while threads() > before and time.monotonic() < deadline:
        time.sleep(0.01)
    assert threads() <= before


def test_a_fork_in_the_middle_of_an_epoch() -> None:
    loader, own = (
        wide_loader(),
        graphfeed.Loader(None, {"dataset.generate.nodes": 900}, fanouts=[3]),
    )
    batches, expected = iter(loader), next(own.epoch(1))["node_ids"].tolist()

    def in_fork() -> bool:
        with pytest.raises(RuntimeError, match="parent process"):
            next(batches)
        fresh = next(iter(wide_loader(0)))
        assert next(own.epoch(1))["node_ids"].tolist() == expected
        assert graphfeed.partition(fresh.edge_index.numpy(), 2).max() == 1
        return all(torch.equal(batch.x[:, 0].long(), batch.n_id) for batch in loader)

    for _ in range(3):
        next(batches)
        assert in_child(in_fork) == 0
    assert len(list(batches)) == 17


def test_features_on_disk_refuse_a_fork() -> None:
    def on_disk() -> graphfeed.Loader:
        return graphfeed.Loader(None, {"dataset.generate.nodes": 900}, fanouts=[3], memory_mib=8000)

    def in_fork() -> bool:
        with pytest.raises(RuntimeError, match="`spawn`"):
            on_disk()
        return True

    next(iter(on_disk()))
    assert in_child(in_fork) == 0


def test_exit_with_workers_under_way_and_without_torch() -> None:
    script = """
import sys, threading, graphfeed
def loader():
    return graphfeed.Loader(None, {"dataset.generate.nodes": 5000}, fanouts=[9, 9], workers=2)
def forever(batches):
    while True:
        list(batches)
threading.Thread(target=forever, args=[loader()], daemon=True).start()
kept = iter(loader())
print(next(kept)["x"].ndim, "torch" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=DEADLINE)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"2 False\n", b"")


CHANGES: dict[str, Callable[[Any], Any]] = {
    "deleted": lambda data: data.__delitem__("x"),
    "emptied": lambda data: data.x.set_(),
    "swapped": lambda data: setattr(data.x, "data", torch.zeros(1)),
    "shared": lambda data: data.x[5:].share_memory_(),
    "edges": lambda data: data.edge_index.fill_(10**12),
}


@pytest.mark.parametrize("change", CHANGES)
def test_changing_an_input_during_an_epoch(change: str) -> None:
    loader = wide_loader()
    batches = iter(loader)
    next(batches)
    CHANGES[change](loader.data)
    assert [torch.equal(batch.x[:, -1].long(), batch.n_id) for batch in batches] == [True] * 19


def test_inputs_that_are_read_cannot_be_resized() -> None:
    loader = wide_loader()
    loader.data.rows = np.zeros((10_000, 2))
    batches = iter(loader)
    with pytest.raises(RuntimeError, match="not resizable"):
        loader.data.x.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="cannot resize"):
        loader.data.rows.resize(1)
    assert len(list(batches)) == 20


@pytest.mark.parametrize("workers", [0, 1])
def test_a_panic_is_an_exception(workers: int) -> None:
    ends = np.array([[0], [1]])
    sampler = _graphfeed.SaintSampler((ends[0], ends[1]), 2, "edge", 1, 0)
    too_short = _graphfeed.Column(np.zeros(3, np.uint8), 1)
    gatherer = _graphfeed.Gatherer(_graphfeed.Workspace(), [[too_short]], [[]], False)
    stream = _graphfeed.Stream(gatherer, 1, 1)
    stream.submit(sampler.draw((0, 0)))
    with pytest.raises(RuntimeError, match="fewer rows"):
        stream.take(0) if workers else gatherer.make(sampler.draw((0, 0)))
