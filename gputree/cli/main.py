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


def main() -> NoReturn:
    # The system's default actions end the process at once and quietly, even inside native code.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    warnings.showwarning = lambda message, *_, **__: _report("warning", str(message))
    gc.disable()  # importing makes many lasting objects, which are not worth sweeping
    status = run(sys.argv[1:], _resume_sweeping)
    gc.freeze()  # spares a slow last sweep of everything that scikit-learn imported
    sys.exit(status)


def _resume_sweeping() -> None:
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
