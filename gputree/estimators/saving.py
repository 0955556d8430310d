"""Saving a fitted estimator, and loading it without running any code from the file."""

import inspect
import os
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

import gputree
from gputree.export.fitted import class_costs, refuse_init_estimator
from gputree.storage.archive import ModelFileError
from gputree.storage.atomic import OWNER_ONLY
from gputree.storage.boosting_validation import BOOSTING_ATTRIBUTES
from gputree.storage.fitted_validation import checked_costs, validate_fitted
from gputree.storage.model_file import (
    Contents,
    is_resumable,
    known,
    read_model_file,
    reading,
    write_model_file,
)
from gputree.storage.plain_data import UnsavableError, to_json
from gputree.storage.validation import require
from gputree.storage.withholding import without_unread_values
from gputree.training.costs import plain_costs

__all__ = ["ModelFileError", "load", "save"]

ESTIMATORS = (
    *("DecisionTreeClassifier", "DecisionTreeRegressor"),
    *("ID3Classifier", "C45Classifier", "CHAIDClassifier", "CHAIDRegressor"),
    *("RandomForestClassifier", "RandomForestRegressor"),
    *("ExtraTreesClassifier", "ExtraTreesRegressor"),
    *("GradientBoostingClassifier", "GradientBoostingRegressor"),
    *("ObliqueTreeClassifier", "ObliqueTreeRegressor", "LinearTreeRegressor"),
    *("IncrementalTreeClassifier", "IncrementalTreeRegressor", "HoeffdingTreeClassifier"),
)
SPLITTERS = (
    *("KFold", "RepeatedKFold", "ShuffleSplit", "LeaveOneOut", "TimeSeriesSplit"),
    *("StratifiedKFold", "RepeatedStratifiedKFold", "StratifiedShuffleSplit"),
)
# The fitted attributes that are saved beside the trees and the schema. `notes_` is the caller's.
FITTED = (
    *("backend_", "n_outputs_", "max_features_", "classes_", "n_classes_", "costs_"),
    *("ccp_alpha_", "cv_results_", "notes_"),
    *("sampling_", "earlier_samplings_"),
    *("oob_score_", "oob_prediction_", "oob_decision_function_"),
    *BOOSTING_ATTRIBUTES,
)
INSTANCE = "instance_of"  # marks a parameter that is an object of one of the few known classes
# Parameters added since version 0.2.0, each with the value that describes how earlier models were
# grown. A file or a pickle that lacks the parameter gets that value rather than the default.
ADDED_PARAMETERS: dict[str, Any] = {
    "category_penalty": 0,
    "category_effects": False,
    "discount_outliers": False,
    "costs": None,
}


def save(model: Any, path: str | os.PathLike[str], resumable: bool | None = None) -> None:
    """Write a fitted model to a file. If that fails, an existing file is left as it was."""
    name = type(model).__name__
    if type(model) not in _estimator_classes().values():
        raise TypeError(f"Only gputree's own estimators can be saved, not {name}.")
    check_is_fitted(model)
    refuse_init_estimator(model, "a model file", "Use pickle or joblib, which keep both.")
    model._validate_params()  # or the file would not load
    fitted = {key: getattr(model, key) for key in FITTED if hasattr(model, key)}
    estimator = {"class": name, "parameters": dict(_savable_parameters(model)), "fitted": fitted}
    was_resumable = is_resumable(path)
    if resumable is None:
        resumable = model._can_resume() and (was_resumable or model._resumable_by_default)
        if was_resumable and not resumable:
            raise FileExistsError(
                f"{os.fspath(path)} holds a model that can go on learning, which would be lost, as "
                "this one can only predict. Save to another path, or pass resumable=False."
            )
    if resumable:
        estimator["progress"] = model._progress_record()
    elif is_classifier(model):
        fitted["classes_"] = _savable_classes(model.classes_, model.n_outputs_)
    members = model._tree_estimators() if model._is_ensemble else [model]
    if model._is_ensemble:
        model._forest()  # raises if the user has put unsuitable trees in the list
        estimator["seeds"] = [each.random_state for each in members]
    trees = [each.tree_ for each in members]
    schema = model.schema_ if resumable else without_unread_values(model.schema_, trees)
    # A resumable file reveals training data, so it is private unless it replaces another such file.
    limits = [OWNER_ONLY] if resumable and not was_resumable else []
    write_model_file(path, Contents(schema, trees, estimator), limits)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. Anything else raises ModelFileError."""
    schema, trees, estimator = read_model_file(path)
    with reading(path):
        model = known(_estimator_classes(), estimator["class"], "estimator")()
        for name, value in (implied_parameters(model) | estimator["parameters"]).items():
            known(model.get_params(deep=False), name, "parameter")
            setattr(model, name, _revived(value))
        model._validate_params()
        model.schema_, model.n_features_in_ = schema, schema.n_features
        if schema.names is not None:
            model.feature_names_in_ = np.array(schema.names, object)
        vars(model).update({k: v for k, v in estimator["fitted"].items() if k in FITTED})
        if is_classifier(model):
            model.costs_ = checked_costs(model)
        if model._is_ensemble:
            require(len(trees) == len(estimator["seeds"]) > 0, "its trees and seeds do not match")
            model.estimators_ = model._members(trees, estimator["seeds"], vars(model))
        else:
            require(len(trees) == 1, "it does not hold exactly one tree")
            model.tree_ = trees[0].with_costs(class_costs(model))
        validate_fitted(model)
        if "progress" in estimator:
            model._resume(estimator["progress"])
    return model


def implied_parameters(model: BaseEstimator) -> dict[str, Any]:
    """The entries of ADDED_PARAMETERS that this kind of model has."""
    own = model._get_param_names()
    return {name: value for name, value in ADDED_PARAMETERS.items() if name in own}


def _estimator_classes() -> dict[str, Any]:
    return {name: getattr(gputree, name) for name in ESTIMATORS}


def _savable_parameters(model: BaseEstimator) -> Iterator[tuple[str, Any]]:
    for name, value in model.get_params(deep=False).items():
        plain = _plain(plain_costs(value) if name == "costs" else value)
        try:
            to_json(plain, {})
        except UnsavableError:
            warnings.warn(
                f"The parameter {name} is a {type(value).__name__}, which a model file cannot "
                "hold. The loaded model will predict the same, but have the default there.",
                stacklevel=3,
            )
            plain = inspect.signature(type(model)).parameters[name].default
        yield name, plain


def _savable_classes(classes: Any, n_outputs: int) -> Any:
    if n_outputs > 1:
        return [_savable_classes(own, 1) for own in classes]
    classes = np.asarray(classes)  # users may rename the classes with a list
    try:
        to_json(classes, {})
    except UnsavableError as error:
        texts = np.array([str(label) for label in classes], object)
        if len(set(texts)) < len(texts):
            raise
        message = f"{error} The loaded model will predict its labels as text, such as {texts[0]!r}."
        warnings.warn(message, stacklevel=4)
        return texts
    return classes


def _plain(value: Any) -> Any:
    name = type(value).__name__
    if isinstance(value, np.random.RandomState):
        state: Any = value.get_state(legacy=False)
        if state["bit_generator"] == "MT19937":
            return {INSTANCE: "RandomState", "arguments": state}
    elif name in SPLITTERS and type(value) is getattr(model_selection, name):
        held = {**vars(value), **getattr(value, "cvargs", {})}  # repeated splitters have `cvargs`
        arguments = {key: _plain(held[key]) for key in inspect.signature(type(value)).parameters}
        return {INSTANCE: name, "arguments": arguments}
    elif isinstance(value, range | set | frozenset):
        return list(value)
    elif hasattr(value, "to_numpy"):  # such as a pandas Index of column names
        return value.to_numpy()
    return value


def _revived(value: Any) -> Any:
    if not (isinstance(value, dict) and value.keys() == {INSTANCE, "arguments"}):
        return value
    name, arguments = value[INSTANCE], value["arguments"]
    if name == "RandomState":
        # NumPy takes the position on trust, and would read beyond the key.
        position, key = arguments["state"]["pos"], arguments["state"]["key"]
        require(len(key) == 624 and 0 <= position <= 624, "`random_state` is malformed")
        generator = np.random.RandomState()
        generator.set_state(arguments)
        return generator
    splitter = known({each: getattr(model_selection, each) for each in SPLITTERS}, name, "splitter")
    return splitter(**{key: _revived(argument) for key, argument in arguments.items()})
