"""Builds the runtime and kernel texts with g++, through a cache on disk."""

import fcntl
import functools
import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from . import translate

COMPILER = "g++"
NATIVE = Path(__file__).parent / "native"
COMMON_FLAGS = ("-std=c++17", "-shared", "-fPIC", "-pipe", "-fno-exceptions", "-U_FORTIFY_SOURCE")
RUNTIME_FLAGS = (
    "-O2",
    "-pthread",
    "-fcf-protection=none",  # a shadow stack would not follow the fibers
    "-fno-semantic-interposition",
)
KERNEL_FLAGS = (
    "-O1",
    "-ffp-contract=off",
    "-fno-strict-aliasing",
    "-fno-math-errno",
    "-fno-plt",
    "-fno-threadsafe-statics",
    "-Werror=return-type",
    "-fsanitize=bounds,alignment",
    "-fno-sanitize-recover=bounds,alignment",
    "-nostdlib",  # the runtime handles those two checks, in place of libubsan
)
SANITIZER_FLAGS = ("-g", "-fsanitize=address", "--param=asan-use-after-return=0")


class CompileError(Exception):
    """g++ refused a source text, or the text lacks the kernel."""


def missing_tool() -> str | None:
    """Say why the executor cannot run here, or return None."""
    return None if shutil.which(COMPILER) else f"{COMPILER} is not installed"


def sanitizer_environment() -> dict[str, str]:
    """The variables that a process must start with to use `sanitize=True`."""
    library = _compiler("-print-file-name=libasan.so").strip()
    return {"LD_PRELOAD": library, "ASAN_OPTIONS": "detect_leaks=0"}


@functools.cache
def build_runtime(sanitize: bool, portable_fibers: bool) -> Path:
    flags = [*COMMON_FLAGS, *RUNTIME_FLAGS]
    if sanitize:
        flags.append("-DWITH_SANITIZER")
    if portable_fibers:
        flags.append("-DPORTABLE_FIBERS")
    return _cached(flags, lambda output: _compiler(*flags, NATIVE / "runtime.cpp", "-o", output))


def build_kernels(source: str, runtime: Path, sanitize: bool) -> Path:
    flags = [*COMMON_FLAGS, *KERNEL_FLAGS, *(SANITIZER_FLAGS if sanitize else ())]

    def build(output: Path) -> None:
        preprocessed = _compiler("-std=c++17", "-E", "-nostdinc", "-xc++", "-", text=source)
        inputs = ("-xc++", "-", "-xnone", runtime, "-lm", "-lc", "-lgcc")
        _compiler(
            *flags, "-iquote", NATIVE, *inputs, "-o", output, text=translate.to_cpp(preprocessed)
        )

    return _cached([*flags, str(runtime), source], build)


def _cached(inputs: list[str], build: Callable[[Path], object]) -> Path:
    key = hashlib.sha256(repr([_executor_digest(), *inputs]).encode()).hexdigest()[:32]
    library = _cache_folder() / f"{key}.so"
    with library.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not library.exists():
            unfinished = library.with_suffix(f".{os.getpid()}")
            build(unfinished)
            unfinished.replace(library)
    return library


@functools.cache
def _executor_digest() -> str:
    files = [*sorted(NATIVE.iterdir()), Path(translate.__file__), Path(__file__)]
    contents = b"".join(file.read_bytes() for file in files)
    return hashlib.sha256(_compiler("--version").encode() + contents).hexdigest()


def _cache_folder() -> Path:
    folder = Path(tempfile.gettempdir()) / f"gputree-executor-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise PermissionError(f"{folder} belongs to another user; its code will not be loaded")
    return folder


def _compiler(*arguments: str | Path, text: str = "") -> str:
    # A preloaded sanitizer would only slow the compiler down.
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    result = subprocess.run(
        [COMPILER, *arguments],
        input=text,
        capture_output=True,
        encoding="utf-8",
        env=environment,
        check=False,
    )
    if result.returncode:
        raise CompileError(result.stderr)
    return result.stdout
