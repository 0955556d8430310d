"""The folder in which machine code is kept between processes. Reading it needs no Numba.

Numba's own cache would not do: it ignores a folder that it cannot write to, such as one in a
read-only image, and notices changes only in the file of the function that Python calls.
"""

import hashlib
import os
import platform
import sys
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile

import gputree

FOLDER_VARIABLE = "GPUTREE_CACHE_DIR"
SOURCE_FOLDERS = ("backends/numba", "engine", "tree")  # all that loops may call into
NUMBA_VARIABLES = ("NUMBA_BOUNDSCHECK", "NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "NUMBA_OPT")
CPU_FIELDS = ("model name", "flags", "CPU part", "Features")  # of /proc/cpuinfo, on x86 and ARM


def folder() -> Path | None:
    """None for a user with no home."""
    if chosen := os.environ.get(FOLDER_VARIABLE):
        return Path(chosen)
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(caches, "gputree") if os.path.isabs(caches) else None


def read(subject: str) -> bytes | None:
    """What was written for this subject by the same source, versions and kind of processor."""
    with suppress(OSError):
        if path := _path_for(subject):
            return path.read_bytes()
    return None


def write(subject: str, content: bytes) -> None:
    """The file appears whole or not at all, so any number of processes may write it at once."""
    if (path := _path_for(subject)) is None:
        return
    unfinished = path.with_suffix(f".{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished.write_bytes(content)
        unfinished.replace(path)
    except OSError:  # with nowhere to write, each process compiles for itself
        with suppress(OSError):
            unfinished.unlink()


def require_writable() -> None:
    advice = f"set {FOLDER_VARIABLE} to a folder that can be written"
    if (own := folder()) is None:
        raise OSError(f"there is no home folder to keep compiled loops in; {advice}")
    try:
        (own / _setting()).mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=own / _setting()).close()
    except OSError as error:
        raise OSError(f"cannot write to {own}: {error.strerror}; {advice}") from None


def _path_for(subject: str) -> Path | None:
    return (own := folder()) and own / _setting() / _digest(subject.encode())


@cache
def _setting() -> str:
    """A name for all that machine code depends on, apart from its own subject."""
    from importlib import metadata  # slow to import, and small jobs never get here

    package = Path(gputree.__file__).parent
    sources = sorted(path for each in SOURCE_FOLDERS for path in (package / each).rglob("*.py"))
    versions = [sys.version, *map(metadata.version, ("numba", "llvmlite", "numpy"))]
    options = [os.environ.get(name) for name in NUMBA_VARIABLES]
    described = repr((versions, options, platform.system(), platform.machine(), _processor()))
    content = b"".join([described.encode(), *(path.read_bytes() for path in sources)])
    return f"{gputree.__version__}-{_digest(content)}"


def _processor() -> list[str]:
    if os.environ.get("NUMBA_CPU_NAME") == "generic":  # then the code runs on any
        return []
    try:
        first = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    except OSError:
        return [platform.processor()]
    return [line for line in first.splitlines() if line.startswith(CPU_FIELDS)]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]
