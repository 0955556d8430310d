"""CART by brute force. It compares impurities, so a tie between splits cannot fail it."""

import numpy as np
import pytest


def risk(criterion, y, weights):
    """Weight x impurity."""
    total = weights.sum()
    if criterion == "squared_error":
        centred = y - y[0]
        return weights @ (centred - weights @ centred / total) ** 2
    shares = np.bincount(y, weights) / total
    shares = shares[shares > 0]
    return total * (1 - shares @ shares if criterion == "gini" else -shares @ np.log2(shares))


def all_splits(X, min_leaf):
    """Every admissible set of left rows."""
    for values in X.T:
        is_missing = np.isnan(values)
        for value in np.unique(values[~is_missing]):
            for left in [values <= value] + [
                (values <= value) | is_missing
            ] * is_missing.any().item():
                if min_leaf <= left.sum() <= len(left) - min_leaf:
                    yield left


def check_every_node(model, X, y, weights=None):
    tree, criterion = model.tree_, model.criterion
    X = X.astype(np.float64)
    weights = np.ones(len(y)) if weights is None else weights.astype(float)
    if criterion != "squared_error":
        y = np.searchsorted(model.classes_, y)
    leaf_of_row = model.apply(X)

    waiting, n_seen = [(0, np.flatnonzero(weights), 0)], 0
    while waiting:
        node, rows, depth = waiting.pop()
        n_seen += 1
        targets, w = y[rows], weights[rows]
        own_risk = risk(criterion, targets, w)
        assert tree.n_node_samples[node] == len(rows)
        assert tree.targets.weight[node] == pytest.approx(w.sum(), rel=1e-9)
        assert tree.targets.impurity[node] == pytest.approx(own_risk / w.sum(), rel=1e-6, abs=1e-12)
        if criterion == "squared_error":
            value = w @ targets / w.sum()
        else:
            value = np.bincount(targets, w, model.n_classes_) / w.sum()
        np.testing.assert_allclose(tree.targets.value[node], value, rtol=1e-9, atol=1e-9)

        def risk_after(left, targets=targets, w=w):
            return sum(risk(criterion, targets[side], w[side]) for side in (left, ~left))

        may_split = len(rows) >= model.min_samples_split and depth != model.max_depth
        options = []
        if may_split and len(np.unique(targets)) > 1:
            options = [risk_after(left) for left in all_splits(X[rows], model.min_samples_leaf)]
        assert tree.is_leaf[node] == (not options)
        if not options:
            assert (leaf_of_row[rows] == node).all()
            continue

        values = X[rows, tree.feature[node]]
        left = np.where(
            np.isnan(values), tree.missing_child[node] == 0, values <= tree.threshold[node]
        )
        assert min(left.sum(), (~left).sum()) >= model.min_samples_leaf
        assert risk_after(left) <= min(options) + 1e-9 * own_risk
        assert tree.low[node] == np.nanmax(values[left])
        assert tree.high[node] == np.fmin.reduce(values[~left], initial=np.inf)
        child = tree.first_child[node]
        waiting += [(child, rows[left], depth + 1), (child + 1, rows[~left], depth + 1)]
    assert n_seen == tree.node_count
