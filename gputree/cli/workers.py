"""A long fit starts worker processes. They must not outlive the command, however it ends."""

import multiprocessing
import os
from collections.abc import Iterator
from contextlib import contextmanager

from joblib.externals.loky import get_reusable_executor

from gputree.cli.signals import cleaning_up


@contextmanager
def stopping_workers() -> Iterator[None]:
    # After a signal, joblib's resource tracker removes the workers' files. It need not say so.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    with cleaning_up(_kill_workers):
        yield
        if multiprocessing.active_children():
            get_reusable_executor(reuse=True).shutdown()


def _kill_workers() -> None:
    for worker in multiprocessing.active_children():
        worker.terminate()
