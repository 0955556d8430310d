"""CART by brute force. It compares impurities, so a tie between splits cannot fail it."""

from itertools import combinations

import numpy as np
import pytest
from scipy.special import xlogy


def output_risk(criterion, y, weights):
    total = weights.sum()
    if criterion == "squared_error":
        centred = y - y[0]
        return weights @ (centred - weights @ centred / total) ** 2
    if criterion == "absolute_error":
        return (np.abs(y[:, None] - y) @ weights).min()
    if criterion == "poisson":
        return weights @ xlogy(y, y / (weights @ y / total)) if y.any() else 0.0
    shares = np.bincount(y, weights) / total
    shares = shares[shares > 0]
    return total * (1 - shares @ shares if criterion == "gini" else -shares @ np.log2(shares))


def risk(criterion, y, weights):
    """Weight x impurity."""
    return sum(output_risk(criterion, output, weights) for output in y.T) / y.shape[1]


def all_splits(X, unordered):
    """Every set of left rows, with its feature."""
    for feature, values in enumerate(X.T):
        is_missing = np.isnan(values)
        known = np.unique(values[~is_missing])
        if feature in unordered:
            sets = (s for size in range(len(known)) for s in combinations(known, size + 1))
            lefts = (np.isin(values, members) for members in sets)
        else:
            lefts = (values <= value for value in known)
        for left in lefts:
            yield feature, left
            if is_missing.any():
                yield feature, left | is_missing


def goes_left(tree, node, values):
    left = values <= tree.threshold[node]
    if tree.is_categorical[node]:
        own = tree.categories.node == node
        assert set(tree.categories.category[own]) == set(values[~np.isnan(values)])
        left = np.isin(values, tree.categories.category[own & (tree.categories.child == 0)])
    return np.where(np.isnan(values), tree.missing_child[node] == 0, left)


def check_values(model, node, y, w):
    value = model.tree_.value[node]
    for output, own in enumerate(y.T):
        if model.criterion == "absolute_error":
            least = output_risk("absolute_error", own, w)
            assert w @ np.abs(own - value[output, 0]) == pytest.approx(least, rel=1e-9, abs=1e-6)
        elif hasattr(model, "classes_"):
            shares = np.bincount(own, w, value.shape[1]) / w.sum()
            np.testing.assert_allclose(value[output], shares, atol=1e-9)
        else:
            assert value[output, 0] == pytest.approx(w @ own / w.sum(), rel=1e-9, abs=1e-9)


def check_every_node(model, X, y, weights=None, is_best=True):
    """With `is_best` false, only check that every node describes its rows and obeys the limits."""
    tree, criterion = model.tree_, model.criterion
    leaf_of_row, X, y = model.apply(X), X.astype(np.float64), y.reshape(len(y), -1)
    weights = np.ones(len(y)) if weights is None else weights.astype(float)
    min_weight = model.min_weight_fraction_leaf * weights.sum()
    unordered = set(np.flatnonzero(model.schema_.n_levels))

    waiting, n_seen = [(0, np.flatnonzero(weights), 0)], 0
    while waiting:
        node, rows, depth = waiting.pop()
        n_seen += 1
        targets, w = y[rows], weights[rows]
        own_risk = risk(criterion, targets, w)
        assert tree.n_node_samples[node] == len(rows)
        assert tree.weighted_n_node_samples[node] == pytest.approx(w.sum(), rel=1e-9)
        assert tree.impurity[node] == pytest.approx(own_risk / w.sum(), rel=1e-6, abs=1e-12)
        check_values(model, node, targets, w)

        def risk_after(left, targets=targets, w=w):
            for side in (left, ~left):
                if side.sum() < model.min_samples_leaf or w[side].sum() < min_weight:
                    return np.inf
                if criterion == "poisson" and not targets[side].any(axis=0).all():
                    return np.inf
            return sum(risk(criterion, targets[side], w[side]) for side in (left, ~left))

        may_split = len(rows) >= model.min_samples_split and depth != model.max_depth
        best = np.inf
        if may_split and (targets != targets[0]).any():
            best = min(
                (risk_after(left) for _, left in all_splits(X[rows], unordered)), default=best
            )
        if tree.is_leaf[node]:
            assert best == np.inf or not is_best
            assert (leaf_of_row[rows] == node).all()
            continue

        values = X[rows, tree.feature[node]]
        left = goes_left(tree, node, values)
        assert best < np.inf
        assert risk_after(left) <= (best + 1e-9 * own_risk if is_best else own_risk * (1 + 1e-9))
        if not tree.is_categorical[node]:
            assert tree.low[node] == np.nanmax(values[left]) or tree.cuts_at_low
            assert tree.high[node] == np.fmin.reduce(values[~left], initial=np.inf)
        child = tree.first_child[node]
        waiting += [(child, rows[left], depth + 1), (child + 1, rows[~left], depth + 1)]
    assert n_seen == tree.node_count
