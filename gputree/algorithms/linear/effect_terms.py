"""Putting category effects back into a model tree that was grown on the target without them."""

from dataclasses import replace

import numpy as np

from gputree.algorithms.linear.category_effects import ColumnEffects
from gputree.algorithms.linear.leaf_models import bounds
from gputree.algorithms.linear.node_rows import NodeRows
from gputree.tree.linear import LinearTree
from gputree.tree.parts import CategoryEffects, LinearModels
from gputree.tree.targets import TargetMoments

LEAST_SCALE = 1e-3  # a smaller scale is only the rounding of 0: the leaf has cancelled the effects


def with_effects(
    tree: LinearTree,
    found: list[ColumnEffects],
    table: np.ndarray,
    target: np.ndarray,
    rows: NodeRows,
) -> LinearTree:
    """Return the tree for the original target, with each node's scale of each effect.

    `tree` was grown on the columns of `table`, followed by one for each scalable effect.
    """
    n_features, grown = table.shape[1], tree.models
    is_number = tree.regressors < n_features
    scalable = np.flatnonzero([each.is_scalable for each in found])
    scale = np.ones((tree.node_count, len(found)))
    scale[:, scalable[tree.regressors[~is_number] - n_features]] += grown.coefficient[:, ~is_number]

    centre, spread = np.stack([rows.moments(each.of_rows(table)) for each in found], axis=-1)
    is_cancelled = np.abs(scale) < LEAST_SCALE
    intercept = grown.intercept + (is_cancelled * scale * centre).sum(axis=1)
    scale[is_cancelled] = 0

    mean, variance = rows.moments(target)
    weight = tree.targets.weight

    def share_of_root(amount: np.ndarray) -> np.ndarray:
        return np.nan_to_num(amount / variance[0], posinf=0).astype(np.float32)

    models = LinearModels(
        intercept,
        grown.coefficient[:, is_number],
        grown.fill[:, is_number],
        *bounds(*rows.ranges(target)),
        share_of_root(grown.explained[:, is_number] * tree.impurity[:1]),
    )
    effects = CategoryEffects(
        np.array([each.feature for each in found], np.int32),
        np.array([len(each.effects) for each in found], np.int32),
        np.concatenate([each.effects for each in found]),
        scale,
        share_of_root((weight / weight[0])[:, None] * scale**2 * spread),
    )
    return replace(
        tree,
        n_features=n_features,
        targets=TargetMoments(weight, mean[:, None], variance, "squared_error"),
        regressors=tree.regressors[is_number],
        models=models,
        effects=effects,
    )


def no_worse_than_means(
    tree: LinearTree, predicted: np.ndarray, target: np.ndarray, rows: NodeRows
) -> LinearTree:
    """Replace a leaf's equation by its mean, where the mean fits the leaf's own rows better.

    That can happen if the whole table's effects do not suit the leaf, or its weights were rounded.
    """
    models, mean = tree.models, tree.targets.value[:, 0]
    size = (models.upper - models.lower)[rows.leaf]  # keeps the squares finite
    own, of_mean = (
        rows.leaf_means(((each - target) / size) ** 2) for each in (predicted, mean[rows.leaf])
    )
    has_terms = (~tree.is_leaf | (own < of_mean))[:, None]
    coefficient = models.coefficient * has_terms + 0
    used = coefficient[tree.is_leaf].any(axis=0)
    models = replace(
        models,
        intercept=np.where(has_terms[:, 0], models.intercept, mean),
        coefficient=coefficient[:, used],
        fill=models.fill[:, used],
        explained=(models.explained * has_terms)[:, used],
    )
    effects = tree.effects and _effects_in(tree.effects, has_terms, tree.is_leaf)
    return replace(tree, regressors=tree.regressors[used], models=models, effects=effects)


def _effects_in(
    effects: CategoryEffects, has_terms: np.ndarray, is_leaf: np.ndarray
) -> CategoryEffects | None:
    """Keep the effects only in nodes that have terms, and drop the columns that no leaf reads."""
    scale = effects.scale * has_terms + 0
    if not (used := scale[is_leaf].any(axis=0)).any():
        return None
    return CategoryEffects(
        effects.feature[used],
        effects.count[used],
        effects.effect[used.repeat(effects.count)],
        scale[:, used],
        (effects.explained * has_terms)[:, used],
    )
