"""Writing the file that `-o` names.

It never replaces an input, it appears whole or not at all, and nobody can read it who cannot read
the inputs.
"""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from stat import S_ISREG

from gputree.cli.arguments import STANDARD_STREAM
from gputree.cli.errors import CommandError
from gputree.cli.scratch import scratch_folder
from gputree.storage import atomic
from gputree.storage.model_file import is_resumable


def check_output(output: Path, *inputs: Path) -> None:
    """Refuse an output that cannot or must not be written, before any long work starts."""
    if output.is_dir():
        raise CommandError(f"{output} is a folder; give -o the name of a file")
    if not output.parent.is_dir():
        raise CommandError(f"cannot write {output}: the folder {output.parent} does not exist")
    if not os.access(output if output.exists() else output.parent, os.W_OK):
        raise CommandError(f"cannot write {output}: permission denied")
    for source in inputs if output.is_file() else ():
        if (identity := _status(source)) and os.path.samestat(identity, output.stat()):
            raise CommandError(f"{output} is also an input; give -o another name")


def protect_resumable(output: Path) -> None:
    """Refuse to overwrite a model that can be updated with anything that cannot."""
    if is_resumable(output):
        raise CommandError(
            f"{output} holds a model that can be updated, which would be lost; give -o another "
            "name, or delete that file first"
        )


def readers_of(*sources: Path) -> list[atomic.Readers]:
    """Who may read each source. Pipes are left out, as their permissions say nothing of that."""
    found = [_status(source) for source in sources]
    return [
        atomic.Readers(own.st_mode, own.st_gid) for own in found if own and S_ISREG(own.st_mode)
    ]


def replacing(output: Path, limits: Sequence[atomic.Readers]) -> AbstractContextManager[Path]:
    """A temporary path that becomes `output` if the block succeeds. Even a signal removes it."""
    return atomic.replacing(output, limits, scratch_folder)


def _status(source: Path) -> os.stat_result | None:
    with suppress(FileNotFoundError):
        return os.fstat(0) if source == STANDARD_STREAM else source.stat()
    return None
