"""Sharing the work on a long table among threads, which the caller provides."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

# A NumPy call on this many rows is long enough to repay handing over the GIL, and short enough for
# its temporary arrays to stay in cache.
TASK_ROWS = 1 << 16


class Pool(Protocol):
    @property
    def count(self) -> int: ...

    def map[Task, Result](
        self, work: Callable[[Task], Result], tasks: Sequence[Task]
    ) -> list[Result]:
        """Tasks run with floating-point warnings off, and may themselves call `map`."""


OpenPool = Callable[[], AbstractContextManager[Pool]]


def pool_for(n_rows: int, open_pool: OpenPool | None) -> AbstractContextManager[Pool | None]:
    return open_pool() if open_pool and n_rows > TASK_ROWS else nullcontext()


def thread_count(pool: Pool | None) -> int:
    return pool.count if pool else 1


def row_blocks(n_rows: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, n_rows, size))


def map_on[Task, Result](
    pool: Pool | None, work: Callable[[Task], Result], tasks: Sequence[Task]
) -> list[Result]:
    """Map on the pool. If several tasks fail, the first one's error is raised, as in a loop."""
    if pool is None or pool.count == 1:
        return [work(task) for task in tasks]

    def attempt(task: Task) -> Result | Exception:
        try:
            return work(task)
        except Exception as error:
            return error

    results = []
    for outcome in pool.map(attempt, tasks):
        if isinstance(outcome, Exception):
            raise outcome
        results.append(outcome)
    return results
