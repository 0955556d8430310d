from .backends.switch import BackendUnavailableError
from .estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from .estimators.chaid import CHAIDClassifier, CHAIDRegressor
from .estimators.quinlan import C45Classifier, ID3Classifier
from .estimators.saving import ModelFileError, load
from .export.dot import export_graphviz
from .export.explain import explain
from .export.html import export_html
from .export.onnx import export_onnx
from .export.plots import plot_fit, plot_importances, plot_pruning, plot_tree
from .export.rules import export_rules
from .export.scikit_learn import to_sklearn
from .export.sql import export_sql
from .export.text import export_text

__version__: str
__all__ = [
    "BackendUnavailableError",
    "C45Classifier",
    "CHAIDClassifier",
    "CHAIDRegressor",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ID3Classifier",
    "ModelFileError",
    "explain",
    "export_graphviz",
    "export_html",
    "export_onnx",
    "export_rules",
    "export_sql",
    "export_text",
    "load",
    "plot_fit",
    "plot_importances",
    "plot_pruning",
    "plot_tree",
    "to_sklearn",
]
