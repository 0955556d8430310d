"""Times gputree beside its peers: `python -m benchmarks`, `python -m benchmarks.gpu_check`."""

from importlib import import_module
from pathlib import Path
from types import ModuleType

REPOSITORY = Path(__file__).resolve().parents[1]
RESULTS = REPOSITORY / "benchmarks" / "results"


class UnavailableError(Exception):
    """This cannot run here. It is skipped, with the message as the reason."""


def require(package: str) -> ModuleType:
    """Import an optional package."""
    try:
        return import_module(package)
    except ModuleNotFoundError as error:
        raise UnavailableError(f"{error.name} is not installed") from error
