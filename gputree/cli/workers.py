"""A long fit starts worker processes. They must not outlive the command, however it ends."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from joblib.externals.loky import get_reusable_executor

from gputree.cli.scratch import ENDING_SIGNALS


@contextmanager
def stopping_workers() -> Iterator[None]:
    """Meanwhile, a signal unwinds the stack, in which joblib stops them and removes its files."""
    # If a closed pipe ends the command later, joblib's own helper tidies up, and need not say so.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    with ExitStack() as cleanup:
        for number in ENDING_SIGNALS:
            if signal.getsignal(number) is signal.SIG_DFL:
                # A worker that is killed breaks its pipe, which joblib then reports.
                signal.signal(number, signal.SIG_IGN if number.name == "SIGPIPE" else _unwind)
                cleanup.callback(signal.signal, number, signal.SIG_DFL)
        yield
        if multiprocessing.active_children():
            get_reusable_executor(reuse=True).shutdown()


def _unwind(number: int, _: object) -> None:
    if number != signal.SIGINT:
        sys.exit(128 + number)
    sys.excepthook = lambda *_: None  # Python then ends by that signal, once it has cleaned up
    raise KeyboardInterrupt
