"""Running pieces of work on threads."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from threading import Event

import numpy as np
from joblib import cpu_count


def _next_of[Task](waiting: deque[Task]) -> Task | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


@dataclass(frozen=True)
class Threads:
    count: int = 1
    pool: ThreadPoolExecutor | None = None
    abandoned: Event = field(default_factory=Event)

    def map[Task, Result](
        self, work: Callable[[Task], Result], tasks: Sequence[Task]
    ) -> list[Result]:
        """The calling thread works too: waking a thread can take longer than a task does."""
        results: dict[int, Result] = {}
        waiting = deque(enumerate(tasks))

        def take_tasks() -> None:
            # Entries that are masked out afterwards may overflow or divide by zero.
            with np.errstate(all="ignore"):
                try:
                    while task := _next_of(waiting):
                        if self.abandoned.is_set():  # so that Ctrl-C does not wait for whole trees
                            raise CancelledError
                        results[task[0]] = work(task[1])
                finally:
                    waiting.clear()  # after a failure, the others stop too

        n_helpers = min(self.count, len(tasks)) - 1
        helpers = [self.pool.submit(take_tasks) for _ in range(n_helpers)] if self.pool else []
        take_tasks()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        return [results[at] for at in range(len(tasks))]

    def within_a_task(self) -> "Threads":
        """The threads that a task may use for its own work: only the one that it runs on."""
        return replace(self, count=1, pool=None)


@lru_cache(maxsize=1)
def _usable_cores(second: int) -> int:
    """Looked up at most once a second, as reading a container's limits outlasts a small fit."""
    return cpu_count()


@contextmanager
def threads(n_jobs: int) -> Iterator[Threads]:
    """-1 means every core that this process may use, -2 all but one, and so on."""
    count = n_jobs if n_jobs > 0 else max(_usable_cores(int(time.monotonic())) + 1 + n_jobs, 1)
    running = Threads(count, ThreadPoolExecutor(count - 1, "gputree") if count > 1 else None)
    try:
        yield running
    finally:
        running.abandoned.set()
        if running.pool is not None:
            running.pool.shutdown(cancel_futures=True)
