"""The SQL for a forest or a boosted model, added up in the order that `predict` uses."""

from collections.abc import Iterable

import numpy as np
from sklearn.base import is_classifier

from gputree.export.fitted import (
    FittedBoosting,
    FittedModel,
    class_costs,
    is_boosted,
    refuse_init_estimator,
)
from gputree.export.sql.cases import case_expression, subtree_sums
from gputree.export.sql.decision import predicted_label
from gputree.export.sql.predicates import Predicates
from gputree.export.sql.predictions import class_literals
from gputree.export.sql.probabilities import boosted_probabilities
from gputree.export.sql.stages import Stages
from gputree.tree import Tree
from gputree.tree.decision import output_columns
from gputree.tree.forest import Forest

# A stage has up to two columns for each class, of the 1,664 that PostgreSQL allows. A sum over the
# classes is as deep as they are many, and SQLite and DuckDB allow a depth of 1,000.
MAX_CLASSES = 400


def ensemble_expression(
    model: FittedModel, predicates: Predicates, output: int, chosen_class: int | None
) -> str:
    """The predicted class or number, or else the probability of `chosen_class`."""
    refuse_init_estimator(model, "SQL")
    dialect = predicates.dialect
    stages = Stages(dialect, predicates.names)
    if is_boosted(model):
        values = _boosted_values(model, predicates, stages)
        values = values if chosen_class is None else [values[chosen_class]]
    else:
        own = output_columns(model._trees()[0].n_classes.tolist())[output]
        columns = range(own.start, own.stop) if chosen_class is None else [own.start + chosen_class]
        _check_class_count(len(columns), "Export each class's probability instead.")
        values = _forest_means(model._trees(), columns, predicates, stages)
    result = values[0]
    if is_classifier(model) and chosen_class is None:
        labels = class_literals(model, output, dialect)
        result = predicted_label(values, class_costs(model), labels, stages)
    expression = dialect.ensemble_note + stages.expression(result)
    if (n_bytes := len(expression.encode())) > dialect.max_bytes:
        raise ValueError(
            f"The SQL takes {n_bytes:,} bytes, but {dialect.name} allows a statement "
            f"{dialect.max_bytes:,}. Fit fewer or smaller trees, or use export_onnx."
        )
    return expression


def _check_class_count(n_classes: int, advice: str) -> None:
    if n_classes > MAX_CLASSES:
        raise ValueError(
            f"The SQL would compare {n_classes:,} classes, but databases limit a query's columns "
            f"and depth, which leaves room for {MAX_CLASSES}. {advice}"
        )


def _forest_means(
    trees: list[Tree], columns: Iterable[int], predicates: Predicates, stages: Stages
) -> list[str]:
    """These columns of the leaves' values, each averaged over the trees."""
    terms: dict[int, list[str]] = {column: [] for column in columns}
    for tree, _ in Forest(trees).each_tree():
        for column, own in terms.items():
            own.append(_leaf_value(tree, tree.targets.value[:, column], predicates))
    n_trees = predicates.dialect.real(float(len(trees)))
    return [f"({total}) / ({n_trees})" for total in stages.sums(list(terms.values()))]


def _boosted_values(model: FittedBoosting, predicates: Predicates, stages: Stages) -> list[str]:
    """A regressor's one score, or a classifier's probabilities."""
    boosted = model._packed(model._trees())
    _check_class_count(boosted.n_columns, "Use export_onnx.")
    terms = [[predicates.dialect.real(start)] for start in boosted.start.tolist()]
    for at, (tree, _) in enumerate(boosted.each_tree()):
        terms[at % boosted.n_columns].append(_leaf_value(tree, boosted.steps(tree), predicates))
    scores = stages.sums(terms)
    if not is_classifier(model):
        return scores
    return boosted_probabilities(model._loss().kind, scores, stages)


def _leaf_value(tree: Tree, values: np.ndarray, predicates: Predicates) -> str:
    """A subtree of zeros is written as one 0, so that a class repeats only the paths to it."""
    has_value = subtree_sums(tree, values != 0) > 0
    is_written = np.append(True, has_value[tree.parent[1:]])
    if (~has_value & ~tree.is_leaf).any():
        tree, values = tree.pruned(has_value), values[is_written]
    return case_expression(
        tree, predicates, lambda node: predicates.dialect.real(values.item(node))
    )
