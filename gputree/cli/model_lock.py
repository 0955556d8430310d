"""Makes the updates of one model file take turns."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gputree.cli.errors import CommandError
from gputree.cli.signals import cleaning_up


@contextmanager
def locked(path: Path) -> Iterator[Callable[[], None]]:
    """Yields a check that the file is unchanged, since other programs do not take this lock."""
    from filelock import FileLock, Timeout  # here, so that the other commands run without it

    # Not the model itself, which each update replaces. Whoever may update it must be able to wait.
    model = path.resolve()
    lock_file = model.with_name(f".{model.name}.lock")
    lock = FileLock(lock_file, mode=0o666)
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        warnings.warn(f"waiting for another update of {path} to end", stacklevel=1)
        held = lock.acquire()

    def remove_lock_file() -> None:
        with suppress(OSError):  # Windows refuses, and there filelock removes it
            lock_file.unlink()

    with held, cleaning_up(remove_lock_file):
        before = _version(path)

        def require_unchanged() -> None:
            if _version(path) != before:
                raise CommandError(f"{path} was changed during this update; run the update again")

        yield require_unchanged


def _version(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns
