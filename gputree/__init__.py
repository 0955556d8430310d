"""Exact decision trees at histogram speed, identical on GPU and CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gputree.moved_names import serve_old_pickles

if TYPE_CHECKING:
    from gputree.backends.switch import BackendUnavailableError
    from gputree.estimators.boosting import GradientBoostingClassifier, GradientBoostingRegressor
    from gputree.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
    from gputree.estimators.chaid import CHAIDClassifier, CHAIDRegressor
    from gputree.estimators.forests import (
        ExtraTreesClassifier,
        ExtraTreesRegressor,
        RandomForestClassifier,
        RandomForestRegressor,
    )
    from gputree.estimators.hoeffding import HoeffdingTreeClassifier
    from gputree.estimators.incremental import IncrementalTreeClassifier, IncrementalTreeRegressor
    from gputree.estimators.linear import LinearTreeRegressor
    from gputree.estimators.oblique import ObliqueTreeClassifier, ObliqueTreeRegressor
    from gputree.estimators.quinlan import C45Classifier, ID3Classifier
    from gputree.estimators.saving import ModelFileError, load
    from gputree.export.dot import export_graphviz
    from gputree.export.explain import explain
    from gputree.export.html import export_html
    from gputree.export.onnx import export_onnx
    from gputree.export.plots import (
        plot_fit,
        plot_gains,
        plot_importances,
        plot_losses,
        plot_pruning,
        plot_tree,
    )
    from gputree.export.reasons.values import shap_values
    from gputree.export.rules import export_rules
    from gputree.export.scikit_learn import to_sklearn
    from gputree.export.segments import export_nodes
    from gputree.export.sql import export_sql
    from gputree.export.text import export_text

__version__ = "0.5.0"

# Imported on first use, so that the command line starts without loading scikit-learn.
_MODULES = {
    "backends.switch": ("BackendUnavailableError",),
    "estimators.boosting": ("GradientBoostingClassifier", "GradientBoostingRegressor"),
    "estimators.cart": ("DecisionTreeClassifier", "DecisionTreeRegressor"),
    "estimators.chaid": ("CHAIDClassifier", "CHAIDRegressor"),
    "estimators.forests": (
        *("ExtraTreesClassifier", "ExtraTreesRegressor"),
        *("RandomForestClassifier", "RandomForestRegressor"),
    ),
    "estimators.hoeffding": ("HoeffdingTreeClassifier",),
    "estimators.incremental": ("IncrementalTreeClassifier", "IncrementalTreeRegressor"),
    "estimators.linear": ("LinearTreeRegressor",),
    "estimators.oblique": ("ObliqueTreeClassifier", "ObliqueTreeRegressor"),
    "estimators.quinlan": ("C45Classifier", "ID3Classifier"),
    "estimators.saving": ("ModelFileError", "load"),
    "export.dot": ("export_graphviz",),
    "export.explain": ("explain",),
    "export.html": ("export_html",),
    "export.onnx": ("export_onnx",),
    "export.plots": (
        *("plot_fit", "plot_gains", "plot_importances"),
        *("plot_losses", "plot_pruning", "plot_tree"),
    ),
    "export.reasons.values": ("shap_values",),
    "export.rules": ("export_rules",),
    "export.scikit_learn": ("to_sklearn",),
    "export.segments": ("export_nodes",),
    "export.sql": ("export_sql",),
    "export.text": ("export_text",),
}
_HOMES = {name: f"gputree.{module}" for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)
serve_old_pickles()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gputree' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
