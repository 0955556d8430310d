"""The SQL for a model tree, added up in the order that `predict` uses."""

from functools import partial

import numpy as np

from gputree.export.sql.cases import case_expression
from gputree.export.sql.predicates import Predicates
from gputree.tree import Tree
from gputree.tree.parts import LinearModels


def model_tree_expression(tree: Tree, models: LinearModels, predicates: Predicates) -> str:
    dialect = predicates.dialect
    numbers = partial(_numeric_terms, tree, models, predicates)

    def bounded(node: int) -> str:
        bounds = (dialect.real(each.item(node)) for each in (models.lower, models.upper))
        return dialect.within(numbers(node), *bounds)

    def by_leaf(values: np.ndarray) -> str:
        if len(shared := np.unique(values[tree.is_leaf])) == 1:
            return f"({dialect.real(shared.item())})"
        return case_expression(tree, predicates, lambda node: dialect.real(values.item(node)))

    if not tree.effect_terms:
        return case_expression(tree, predicates, bounded)
    # A column's effects are written once, outside the tree, or each leaf would list every level.
    total = case_expression(tree, predicates, numbers) + "".join(
        f"\n+ ({predicates.look_up(feature, effects.tolist())}) * {by_leaf(scale)}"
        for feature, (effects, scale) in tree.effect_terms.items()
    )
    return dialect.within(total, by_leaf(models.lower), by_leaf(models.upper))


def _numeric_terms(tree: Tree, models: LinearModels, predicates: Predicates, node: int) -> str:
    dialect = predicates.dialect
    terms = [
        (dialect.known_or(predicates.number(feature), dialect.real(fill)), coefficient)
        for feature, fill, coefficient in zip(
            tree.regressors.tolist(),
            models.fill[node].tolist(),
            models.coefficient[node].tolist(),
            strict=True,
        )
        if coefficient
    ]
    return predicates.weighted_sum(dialect.real(models.intercept.item(node)), terms)
