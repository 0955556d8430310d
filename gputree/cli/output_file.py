"""Where `-o` writes: never over an input, and all at once or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gputree.cli.arguments import STANDARD_STREAM
from gputree.cli.errors import CommandError
from gputree.cli.scratch import scratch_folder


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
    """A path to write to, which becomes `output` if the block succeeds."""
    if output.exists() and not output.is_file():
        # A device or a pipe must be written to, not replaced.
        with scratch_folder() as folder:
            yield folder / output.name
            with (folder / output.name).open("rb") as draft, output.open("wb") as device:
                shutil.copyfileobj(draft, device)
        return
    destination = output.resolve()
    with scratch_folder(destination.parent) as folder:
        yield folder / output.name
        if destination.exists():
            shutil.copymode(destination, folder / output.name)
        (folder / output.name).replace(destination)
