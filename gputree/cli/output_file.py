"""Where `-o` writes: never over an input, and all at once or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gputree.cli.arguments import STANDARD_STREAM
from gputree.cli.errors import CommandError
from gputree.cli.scratch import scratch_folder
from gputree.export import atomic


def check_output(output: Path, *inputs: Path) -> None:
    """Fail now rather than after the work."""
    if output.is_dir():
        raise CommandError(f"{output} is a folder; give -o the name of a file")
    if not output.parent.is_dir():
        raise CommandError(f"cannot write {output}: the folder {output.parent} does not exist")
    if not os.access(output if output.exists() else output.parent, os.W_OK):
        raise CommandError(f"cannot write {output}: permission denied")
    for source in inputs if output.is_file() else ():
        with suppress(FileNotFoundError):
            identity = os.fstat(0) if source == STANDARD_STREAM else source.stat()
            if os.path.samestat(identity, output.stat()):
                raise CommandError(f"{output} is also an input; give -o another name")


@contextmanager
def replacing(output: Path) -> Iterator[Path]:
    """A path that becomes `output` if the block succeeds. Not even a signal leaves it behind."""
    with atomic.replacing(output, scratch_folder) as draft:
        yield draft
        if output.is_file() and hasattr(os, "chown"):  # or its mode would apply to other people
            old = output.stat()
            for owners in ((-1, old.st_gid), (old.st_uid, -1)):
                with suppress(OSError):
                    os.chown(draft, *owners)


def keep_as_private(draft: Path, *sources: Path) -> None:
    """A new file that holds the sources' rows is open to no more people than they are."""
    for source in sources:
        if source != STANDARD_STREAM and source.is_file():
            draft.chmod(draft.stat().st_mode & (source.stat().st_mode | 0o700))
