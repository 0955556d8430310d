"""The entry point: runs a command and turns its failures into one-line messages."""

import gc
import importlib
import io
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from typing import NoReturn

import gputree
from gputree.cli.arguments import build_parser
from gputree.cli.errors import CommandError
from gputree.cli.signals import end_by, use_default_interrupt


def main() -> NoReturn:
    use_default_interrupt()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    warnings.showwarning = lambda message, *_, **__: _report("warning", str(message))
    gc.disable()  # imports make many long-lived objects, which the collector would scan for nothing
    try:
        status = run(sys.argv[1:], _resume_garbage_collection)
    except BrokenPipeError:
        if hasattr(signal, "SIGPIPE"):
            end_by(signal.SIGPIPE)
        status = 1
    gc.freeze()  # or exiting would slowly scan everything that scikit-learn imported
    sys.exit(status)


def _resume_garbage_collection() -> None:
    gc.freeze()
    gc.enable()


def run(arguments: Sequence[str], once_imported: Callable[[], None] = lambda: None) -> int:
    """Run one command line and return its exit status."""
    options = build_parser().parse_args(arguments)
    try:
        command = importlib.import_module(f"gputree.cli.commands.{options.command}")
        once_imported()
        # Commands count a file's unseen values themselves, rather than warn of each batch's.
        warnings.filterwarnings("ignore", "Column .* of X .* not seen in training")
        command.run(options)
    except BrokenPipeError:  # the reader of the output has stopped, which deserves no message
        raise
    except ModuleNotFoundError as error:
        _report("error", f"'{options.command}' needs the package {error.name}; install it with pip")
    except ImportError as error:  # names the extra to install
        _report("error", str(error))
    except MemoryError as error:
        _report("error", str(error) or "out of memory")
    except (
        CommandError,
        BrokenExecutor,
        OSError,
        TypeError,
        ValueError,
        gputree.BackendUnavailableError,
    ) as error:
        _report("error", str(error))
    else:
        return 0
    return 1


def _report(level: str, message: str) -> None:
    print(f"gputree: {level}: {' '.join(message.splitlines())}", file=sys.stderr)
