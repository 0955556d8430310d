"""Running pieces of work on threads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from threading import Event
from typing import TypeVar

import numpy as np
from joblib import cpu_count

Task = TypeVar("Task")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Threads:
    count: int = 1
    pool: ThreadPoolExecutor | None = None
    abandoned: Event = field(default_factory=Event)

    def map(self, work: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
        def quietly(task: Task) -> Result:
            if self.abandoned.is_set():  # so that Ctrl-C does not wait for whole trees
                raise CancelledError
            # Lanes that are masked afterwards may overflow or divide by zero.
            with np.errstate(all="ignore"):
                return work(task)

        if self.pool is None or len(tasks) < 2:
            return [quietly(task) for task in tasks]
        return list(self.pool.map(quietly, tasks))

    def within_a_task(self) -> "Threads":
        return replace(self, count=1, pool=None)


@contextmanager
def threads(n_jobs: int) -> Iterator[Threads]:
    """-1 means every core that this process may use, -2 all but one, and so on."""
    count = n_jobs if n_jobs > 0 else max(cpu_count() + 1 + n_jobs, 1)
    running = Threads(count, ThreadPoolExecutor(count, "gputree") if count > 1 else None)
    try:
        yield running
    finally:
        running.abandoned.set()
        if running.pool is not None:
            running.pool.shutdown(cancel_futures=True)
