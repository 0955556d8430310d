"""Writing a file all at once or not at all, and for no more readers than it should have."""

import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

# Makes a folder inside the given one, or anywhere for None, and removes it afterwards.
Scratch = Callable[[Path | None], AbstractContextManager[Path]]


class Readers(NamedTuple):
    """Who may read a file, beside its owner."""

    mode: int
    group: int | None

    def mask(self, group: int) -> int:
        """The permissions that a file of this group can have without letting in anyone else."""
        by_group, by_others = bool(self.mode & stat.S_IRGRP), bool(self.mode & stat.S_IROTH)
        if group != self.group:  # then its group and its others may each include anyone
            by_group = by_others = by_group and by_others
        return ~(stat.S_IRWXG * (not by_group) | stat.S_IRWXO * (not by_others))


OWNER_ONLY = Readers(0o600, None)


@contextmanager
def temporary_folder(parent: Path | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(
        prefix=".gputree-", dir=parent, ignore_cleanup_errors=True
    ) as folder:
        yield Path(folder)


@contextmanager
def replacing(
    output: Path, limits: Sequence[Readers] = (), scratch: Scratch = temporary_folder
) -> Iterator[Path]:
    """A path to write to, which becomes `output` if the block succeeds.

    An existing file survives any failure, and keeps its owners, and its permissions as far as all
    `limits` allow. Links are followed.
    """
    is_stream = output.exists() and not output.is_file()
    destination = output.resolve()
    # A folder, because a temporary file could be read only by its owner.
    with scratch(None if is_stream else destination.parent) as folder:
        draft = folder / (output.name or "draft")
        draft.touch()
        mode = draft.stat().st_mode  # of any new file, whatever the block does to this one
        yield draft
        with draft.open("r+b") as file:
            if is_stream:  # a pipe or a device must be written to, not replaced
                with output.open("wb") as stream:
                    shutil.copyfileobj(file, stream)
                return
            os.fsync(file.fileno())
        if destination.exists():
            mode = (old := destination.stat()).st_mode
            _keep_owners(draft, old)
        for limit in limits:
            mode &= limit.mask(draft.stat().st_gid)
        if mode != draft.stat().st_mode:  # some mounts refuse any chmod
            draft.chmod(stat.S_IMODE(mode))
        draft.replace(destination)


def _keep_owners(draft: Path, old: os.stat_result) -> None:
    """Keep the group and owner where allowed, or the old mode would apply to other people."""
    for owners in ((-1, old.st_gid), (old.st_uid, -1)) if hasattr(os, "chown") else ():
        with suppress(OSError):
            os.chown(draft, *owners)


def write_atomically(
    path: str | os.PathLike[str], content: bytes, limits: Sequence[Readers] = ()
) -> None:
    try:
        with replacing(Path(path), limits) as draft:
            draft.write_bytes(content)
    except OSError as error:  # name the user's file rather than the draft
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
