"""Temporary folders that do not outlive the process, even one ended by a signal."""

import shutil
import signal
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

ENDING_SIGNALS = [
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGPIPE")
    if hasattr(signal, name)
]
_open_folders: set[str] = set()


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    with ExitStack() as cleanup:
        for number in ENDING_SIGNALS:
            if signal.getsignal(number) is signal.SIG_DFL:
                signal.signal(number, _remove_folders_and_end)
                cleanup.callback(signal.signal, number, signal.SIG_DFL)
        folder = tempfile.mkdtemp(prefix=".gputree-", dir=parent)
        _open_folders.add(folder)
        cleanup.callback(_open_folders.remove, folder)
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        yield Path(folder)


def _remove_folders_and_end(number: int, _: object) -> None:
    for folder in _open_folders:
        shutil.rmtree(folder, ignore_errors=True)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
