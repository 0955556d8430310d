"""Where the classes that released versions' pickles name have moved to."""

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

# For each module that is gone: its pickled classes, and their names within gputree today.
MOVED = {
    "linear_tree": {
        "LinearModels": "tree.parts.LinearModels",
        "LinearTree": "tree.linear.LinearTree",
    },
    "multiway_tree": {
        "MultiwayTree": "tree.multiway.MultiwayTree",
        "Significance": "tree.parts.Significance",
    },
    "node_targets": {
        "ClassWeights": "tree.targets.ClassWeights",
        "TargetMoments": "tree.targets.TargetMoments",
    },
    "oblique_tree": {"ObliqueTree": "tree.oblique.ObliqueTree", "Terms": "tree.parts.Terms"},
    "estimators.incremental_search": {"Progress": "training.incremental_search.IncrementalState"},
    "estimators.kept_rows": {
        "KeptRows": "training.kept_rows.KeptRows",
        "Rows": "training.kept_rows.IdentifiedRows",
    },
    "estimators.stream_state": {"StreamState": "training.stream_state.StreamState"},
}
# The same for each module that stays. It sets its `__getattr__` to `renamed_in(__name__)`.
# A module that still imports a class that has left it, such as tree.linear, needs no entry.
RENAMED = {
    "training.incremental_search": {"Progress": "training.incremental_search.IncrementalState"},
    "training.kept_rows": {"Rows": "training.kept_rows.IdentifiedRows"},
}


def renamed_in(module: str) -> Callable[[str], Any]:
    """Return a function that finds this module's classes by their old names."""
    return partial(_moved_class, RENAMED[module.removeprefix("gputree.")])


def serve_old_pickles() -> None:
    """`pickle` imports a class's module by name, so each old one gets a stand-in."""
    for module, classes in MOVED.items():
        stand_in = ModuleType(f"gputree.{module}")
        vars(stand_in)["__getattr__"] = partial(_moved_class, classes)
        sys.modules[stand_in.__name__] = stand_in


def _moved_class(classes: dict[str, str], name: str) -> Any:
    if name not in classes:
        raise AttributeError(name)
    module, _, new_name = classes[name].rpartition(".")
    return getattr(import_module(f"gputree.{module}"), new_name)
