"""Shapley values by their definition: every set of known features, and plain recursion."""

from itertools import combinations
from math import comb

import numpy as np

from gputree.tree import NO_CHILD


def branch_taken(tree, node, value):
    if np.isnan(value):
        return tree.missing_child[node]
    if tree.is_categorical[node]:
        own = tree.categories.node == node
        routes = dict(zip(tree.categories.category[own], tree.categories.child[own], strict=True))
        return routes.get(int(value), tree.unseen_child[node])
    return sum(value > cut.threshold for cut in tree.cuts_at(node))


def expectation(tree, row, known, node=0):
    """What the tree predicts on average, if only the known features follow the row."""
    if tree.is_leaf[node]:
        return tree.targets.value[node]
    children = tree.first_child[node] + np.arange(tree.n_children[node])
    value = row[tree.feature[node]]
    if tree.feature[node] not in known or (tree.shares_missing and np.isnan(value)):
        below = [expectation(tree, row, known, child) for child in children]
        return np.average(below, axis=0, weights=tree.targets.weight[children])
    if (branch := branch_taken(tree, node, value)) == NO_CHILD:
        return tree.targets.value[node]
    return expectation(tree, row, known, children[branch])


def shapley_values(model, row):
    """Shaped (features, outputs), and the base value. The row is encoded."""
    trees, n = model._trees(), len(row)

    def worth(known):
        each = np.array([expectation(tree, row, known) for tree in trees])
        if not hasattr(model, "initial_scores_"):
            return each.mean(axis=0)
        steps = each.reshape(model.estimators_.shape).sum(axis=0)
        return model.initial_scores_ + model.learning_rate_ * steps

    sets = [frozenset(each) for size in range(n + 1) for each in combinations(range(n), size)]
    worths = {known: worth(known) for known in sets}
    values = [
        sum(
            (worths[known | {feature}] - worths[known]) / (n * comb(n - 1, len(known)))
            for known in sets
            if feature not in known
        )
        for feature in range(n)
    ]
    return np.array(values), worths[frozenset()]
