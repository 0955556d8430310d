"""Writing a file all at once or not at all."""

import os
import secrets
import shutil
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """An existing file keeps its permissions, and survives any failure. Links are followed."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            Path(path).write_bytes(content)  # a pipe or a device must not be replaced
        else:
            _replace(Path(path).resolve(), content)
    except OSError as error:  # name the user's file rather than the draft
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def _replace(destination: Path, content: bytes) -> None:
    # Not `tempfile`, whose files only their owner can read.
    draft = destination.with_name(f".gputree-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if destination.exists():
                shutil.copymode(destination, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(destination)
    finally:
        draft.unlink(missing_ok=True)
