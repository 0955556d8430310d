"""Temporary folders that do not outlive the process, even one ended by a signal."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gputree.cli.signals import cleaning_up


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    folder = tempfile.mkdtemp(prefix=".gputree-", dir=parent)
    with cleaning_up(lambda: shutil.rmtree(folder, ignore_errors=True)):
        yield Path(folder)
