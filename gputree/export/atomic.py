"""Writing a file all at once or not at all."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

# Makes a folder inside the given one, or anywhere for None, and removes it afterwards.
Scratch = Callable[[Path | None], AbstractContextManager[Path]]


@contextmanager
def temporary_folder(parent: Path | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(
        prefix=".gputree-", dir=parent, ignore_cleanup_errors=True
    ) as folder:
        yield Path(folder)


@contextmanager
def replacing(output: Path, scratch: Scratch = temporary_folder) -> Iterator[Path]:
    """A path to write to, which becomes `output` if the block succeeds.

    An existing file keeps its permissions, and survives any failure. Links are followed.
    """
    is_stream = output.exists() and not output.is_file()
    destination = output.resolve()
    # A folder, because a temporary file could be read only by its owner.
    with scratch(None if is_stream else destination.parent) as folder:
        draft = folder / (output.name or "draft")
        yield draft
        with draft.open("r+b") as file:
            if is_stream:  # a pipe or a device must be written to, not replaced
                with output.open("wb") as stream:
                    shutil.copyfileobj(file, stream)
                return
            os.fsync(file.fileno())
        if destination.exists():
            shutil.copymode(destination, draft)
        draft.replace(destination)


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    try:
        with replacing(Path(path)) as draft:
            draft.write_bytes(content)
    except OSError as error:  # name the user's file rather than the draft
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
