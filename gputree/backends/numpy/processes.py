"""Running long jobs in worker processes, since NumPy holds the GIL for much of a tree's growth."""

import multiprocessing
import signal
import threading
from collections.abc import Callable, Sequence

from joblib import Parallel, delayed


def may_start_processes() -> bool:
    """Not inside another pool's worker, whose cores are spoken for."""
    return (
        multiprocessing.parent_process() is None
        and threading.current_thread() is threading.main_thread()
    )


def map_in_processes[Task, Result](
    work: Callable[[Task], Result],
    tasks: Sequence[Task],
    n_workers: int,
    on_done: Callable[[], None],
) -> list[Result]:
    """joblib shares large arrays through files, and stops the workers if this is interrupted."""
    parallel = Parallel(
        n_workers, prefer="processes", return_as="generator", batch_size=1, mmap_mode="c"
    )
    results = []
    for result in parallel(delayed(_in_worker)(work, task) for task in tasks):
        results.append(result)
        on_done()
    return results


def _in_worker[Task, Result](work: Callable[[Task], Result], task: Task) -> Result:
    if multiprocessing.parent_process() and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal's Ctrl-C reaches workers too
    return work(task)
