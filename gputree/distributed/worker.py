"""The actor that holds one worker's part of a fit."""

import time
import weakref
from collections.abc import Callable, Hashable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from gputree import tuning
from gputree.backends import switch
from gputree.distributed.allocator import reuse_memory
from gputree.distributed.rows import EncodedPartition, ShardRows
from gputree.engine.problem import Problem
from gputree.engine.protocols.backend import Backend
from gputree.engine.protocols.boosting import Scores
from gputree.engine.protocols.shards import Coordinator, Shard
from gputree.threads import Threads

POLL_SECONDS = 0.5
PARCEL_SECONDS = 900  # a worker waits without end for a peer that it cannot connect to


class Sealed(NamedTuple):
    """Makes Dask serialise a message whole. It would take a list or a tuple apart."""

    content: Any


class Settings(NamedTuple):
    n_threads: int
    backend: str
    sizes: dict[str, int]  # for `tuning.override`


class WorkerState:
    """One worker's data. It is the first argument of every function that a `Team` sends."""

    partitions: list[EncodedPartition]  # until they become `rows`
    rows: ShardRows
    row_numbers: list[range]  # in the whole table, of each partition
    shard: Shard
    problem: Problem  # without rows
    coordinator: Coordinator
    scores: Scores  # in boosting
    # Of the tree that is growing: a forest draws its weights, and boosting's targets are gradients.
    tree_targets: np.ndarray
    tree_weights: np.ndarray | None

    def __init__(
        self, partitions: list[EncodedPartition], settings: Settings, pool: Threads
    ) -> None:
        self.partitions, self.settings, self.threads = partitions, settings, pool
        self.requested_backend = settings.backend  # `settings` will name the one in use
        self.kept: dict[Hashable, Any] = {}  # between one message and a later one

    def backend(self) -> Backend:
        return switch.create_backend(self.settings.backend, self.threads.count)

    def check_wanted(self, *_: object) -> None:
        """Raise if the fit was stopped. Long work calls this now and then."""
        if self.threads.abandoned.is_set():
            raise CancelledError


class WorkerActor:
    """Dask runs plain methods in turn on one thread, and coroutines at any time beside them."""

    def __init__(self, partitions: list[EncodedPartition], settings: Settings) -> None:
        count, self._outbox = settings.n_threads, dict[int, Any]()
        pool = ThreadPoolExecutor(count - 1, "gputree") if count > 1 else None
        self._threads = Threads(count, pool)  # its threads end once nothing refers to it
        self._holding: WorkerState | None = WorkerState(partitions, settings, self._threads)
        weakref.finalize(self, reuse_memory())

    def run(self, message: Sealed) -> Sealed:
        (function, arguments), worker = message.content, self._holding
        assert worker
        # Cuts that are ruled out may overflow or divide by zero.
        with tuning.override(**worker.settings.sizes), np.errstate(all="ignore"):
            try:
                return Sealed(function(worker, *arguments))
            except CancelledError:  # Dask would take it for its own, and drop the connection
                raise RuntimeError("The fit was stopped.") from None

    def post(self, message: Sealed) -> Sealed:
        """Run a function that makes a parcel of data for each receiver. Return the receivers."""
        self._outbox = self.run(message).content
        return Sealed(list(self._outbox))

    async def hand_over(self, receiver: int) -> Sealed:
        return Sealed(self._outbox.pop(receiver))

    def receive(self, message: Sealed, rank: int, senders: Sealed) -> Sealed:
        """Fetch the parcels that were posted for this worker, and run a function on them."""
        # Within one process a handle arrives unpickled, and still bound to the peer's worker.
        pending = {
            sender: copy(peer).hand_over(rank) for sender, peer in senders.content if sender != rank
        }
        deadline = time.monotonic() + PARCEL_SECONDS

        def check() -> None:
            if self._threads.abandoned.is_set() or time.monotonic() > deadline:
                raise ConnectionError("no answer from another worker")

        parcels = {
            sender: self._outbox.pop(rank) if sender == rank else reply(pending.pop(sender), check)
            for sender, _ in senders.content
        }
        function, arguments = message.content
        return self.run(Sealed((function, (parcels, *arguments))))

    async def stop(self) -> None:
        self._threads.abandoned.set()
        self._holding, self._outbox = None, {}


def reply(call: Any, check: Callable[[], object]) -> Any:
    """Wait for an actor's answer, for as long as `check` does not raise."""
    while not call.done():
        try:
            return call.result(timeout=POLL_SECONDS).content
        except TimeoutError:
            check()
    return call.result().content
