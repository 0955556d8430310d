"""Exact decision trees at histogram speed, identical on GPU and CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gputree.backends.switch import BackendUnavailableError
    from gputree.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
    from gputree.estimators.saving import ModelFileError, load
    from gputree.export.text import export_text

__version__ = "0.1.0"
__all__ = [
    "BackendUnavailableError",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ModelFileError",
    "export_text",
    "load",
]

# Imported on first use, so that the command line starts without loading scikit-learn.
_HOMES = {
    "BackendUnavailableError": "gputree.backends.switch",
    "DecisionTreeClassifier": "gputree.estimators.cart",
    "DecisionTreeRegressor": "gputree.estimators.cart",
    "ModelFileError": "gputree.estimators.saving",
    "export_text": "gputree.export.text",
    "load": "gputree.estimators.saving",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gputree' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
