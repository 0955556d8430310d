"""Makes the updates of one model file take turns."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from gputree.cli.errors import CommandError


@contextmanager
def locked(path: Path) -> Iterator[Callable[[], None]]:
    """Yields a check that the file is still the same, since other writers take no lock."""
    with ExitStack() as cleanup:
        if sys.platform != "win32":
            _wait_for_turn(path, cleanup)
        before = _version(path)

        def require_unchanged() -> None:
            if _version(path) != before:
                raise CommandError(f"{path} was changed during this update; run the update again")

        yield require_unchanged


def _wait_for_turn(path: Path, cleanup: ExitStack) -> None:
    """The system lifts the lock when its process ends, however that happens."""
    import fcntl

    while True:
        file = cleanup.enter_context(path.open("r+b"))
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            warnings.warn(f"waiting for another update of {path} to end", stacklevel=1)
            fcntl.flock(file, fcntl.LOCK_EX)
        if os.path.samestat(os.fstat(file.fileno()), path.stat()):
            return
        file.close()  # the update before this one has put a new file there


def _version(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns
