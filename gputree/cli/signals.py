"""How a command ends on Ctrl-C, `kill`, a hang-up or a closed output pipe.

There is one rule: undo whatever `cleaning_up` has registered, then die by the signal, with no
message. While nothing is registered, the system's default action does that by itself, and works
even inside native code, where a Python handler would have to wait.

SIGPIPE stays ignored, since a lost worker's socket must not end the command. `main` calls `end_by`
for it when writing the output fails.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_ENDING_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_cleanups: list[Callable[[], object]] = []


def use_default_interrupt() -> None:
    """Make Ctrl-C end the process, in place of Python's KeyboardInterrupt and its traceback."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextmanager
def cleaning_up(cleanup: Callable[[], object]) -> Iterator[None]:
    """Call `cleanup` when the block ends, even if a signal ends it."""
    may_set_handlers = threading.current_thread() is threading.main_thread()
    with ExitStack() as stack:
        for number in _ENDING_SIGNALS if may_set_handlers else ():
            if signal.getsignal(number) is signal.SIG_DFL:  # one that `nohup` ignores stays ignored
                signal.signal(number, end_by)
                stack.callback(signal.signal, number, signal.SIG_DFL)
        _cleanups.append(cleanup)
        stack.callback(_cleanups.remove, cleanup)
        stack.callback(cleanup)
        yield


def end_by(number: int, _frame: object = None) -> None:
    for cleanup in reversed(_cleanups):
        cleanup()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
