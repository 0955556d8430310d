"""Each column's part in each row's prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from gputree.backends import shapley
from gputree.cells import HostTable
from gputree.export.fitted import (
    FittedModel,
    column_names,
    is_boosted,
    is_ensemble,
    refuse_init_estimator,
    require_fitted,
    single_tree,
)
from gputree.export.reader import shown_classes
from gputree.export.reasons.given_table import GivenTable
from gputree.schema import TableLike
from gputree.schema.schema import named_errors
from gputree.tree import Tree
from gputree.tree.forest import Forest


@dataclass(eq=False)
class ShapValues:
    """What `shap_values` returns, laid out as the shap package's `Explanation`.

    Attributes
    ----------
    values : ndarray of shape (rows, features) or (rows, features, outputs)
        How far each column moves each row's prediction from the base value.
    base_values : ndarray of shape (rows,) or (rows, outputs)
        The prediction when no column is known. It is the same in every row.
    data : ndarray of shape (rows, features)
        The cells of X, in the columns' order of training. NaN marks a missing value.
    feature_names : list of str
    output_names : list of str or None
        The class or the target of each output; None if `values` has two axes.
    """

    values: np.ndarray
    base_values: np.ndarray
    data: np.ndarray
    feature_names: list[str]
    output_names: list[str] | None

    def to_shap(self) -> Any:
        """The same as a `shap.Explanation`, which the shap package's plots take."""
        try:
            import shap
        except ImportError as error:
            raise ImportError("to_shap needs the shap package: pip install shap") from error
        data = self.data.copy()
        for column in data.T if data.dtype == object else ():
            if any(isinstance(cell, str | np.datetime64 | np.timedelta64) for cell in column):
                column[:] = list(map(_as_text, column))
        return shap.Explanation(**vars(self) | {"data": data})


def _as_text(cell: object) -> str:
    """shap's plots can neither print a time nor sort NaN among text."""
    if isinstance(cell, np.datetime64):
        return str(np.datetime_as_string(cell, unit="auto"))
    return "(missing)" if cell != cell else str(cell)


def shap_values(
    model: FittedModel, X: TableLike, *, feature_names: Sequence[str] | None = None
) -> ShapValues:
    """Return the exact path-dependent SHAP values of a tree, a forest or a boosted model.

    A row's values and its base value add up to `predict` for a regressor, to `decision_function`
    for a boosted classifier, and to `predict_proba` for any other classifier. Where a column is
    left out, a row takes every branch of its tests, in proportion to their training weights.

    Oblique trees, model trees, and boosted models with an estimator as `init` are refused.
    """
    trees, table = explainable_trees(model), GivenTable(model, X)
    names = column_names(model.schema_, feature_names)
    values, base = contributions(model, trees, table.encoded)
    base_values = np.tile(base, (len(values), 1))
    has_probabilities = is_classifier(model) and not is_boosted(model)
    if len(base) == 1 and not has_probabilities:
        return ShapValues(values[:, :, 0], base_values[:, 0], table.cells(), names, None)
    return ShapValues(values, base_values, table.cells(), names, _output_names(model))


def explainable_trees(model: FittedModel) -> Tree | Forest:
    require_fitted(model)
    refuse_init_estimator(model, "SHAP values")
    if is_ensemble(model):
        return model._forest()
    tree = single_tree(model)
    if tree.terms is not None or tree.models is not None:
        cause = "tests read several columns at once" if tree.terms else "leaves are equations"
        raise ValueError(
            f"Path-dependent SHAP values are not defined for {type(model).__name__}, whose "
            f"{cause}. `explain` gives each row's path."
        )
    return tree


def contributions(
    model: FittedModel, trees: Tree | Forest, table: HostTable
) -> tuple[np.ndarray, np.ndarray]:
    """The values, shaped (rows, features, outputs), and each output's base value."""
    with named_errors(model.schema_):
        return shapley.shap_values(trees, table, model.n_jobs)


def _output_names(model: FittedModel) -> list[str]:
    if not is_classifier(model):
        return [f"output {at}" for at in range(model.n_outputs_)]
    classes = shown_classes(model, None)
    if len(classes) == 1:
        return classes[0]
    return [f"output {at}: {name}" for at, names in enumerate(classes) for name in names]
