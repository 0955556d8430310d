"""A fitted tree whose tests may compare a weighted sum of columns with their threshold."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from gputree.tree.base import Tree
from gputree.tree.parts import Terms
from gputree.tree.targets import derived


def add_terms(
    read: Callable[[np.ndarray], np.ndarray],
    feature: np.ndarray,
    coefficient: np.ndarray,
    per_row: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """Each row's weighted sum, added in the order of the terms. Twin: terms.cuh in kernels/.

    `feature` and `coefficient` are shaped (terms, sums). `per_row` turns an array with an entry
    for each sum into one for each row, and `read` returns one feature's cell for each row.
    """
    total = read(per_row(feature[0])) * per_row(coefficient[0])
    for term in range(1, np.count_nonzero(coefficient.any(axis=1))):
        total += read(per_row(feature[term])) * per_row(coefficient[term])
    return total


@dataclass(eq=False, repr=False, kw_only=True)
class ObliqueTree(Tree):
    """A sum is added up in order, in float64, and is missing if any of its columns is.

    Its first term has the coefficient 1, and is the node's `feature`.
    """

    terms: Terms = field()  # so that it is required

    _PER_NODE = (*Tree._PER_NODE, "terms")

    @derived
    def is_oblique(self) -> np.ndarray:
        return (self.terms.coefficient[:, 0] != 0) & ~self.is_leaf

    def pruned(self, keeps_test: np.ndarray) -> Self:
        """New leaves lose their terms, whose `size` would reveal a value of an unread column."""
        tree = super().pruned(keeps_test)
        for values in tree.terms.__getstate__().values():
            values[tree.is_leaf] = 0
        return tree

    def _by_feature(self, tests: np.ndarray, amount: np.ndarray) -> np.ndarray:
        is_oblique = self.is_oblique[tests]
        terms = self.terms.take(tests[is_oblique])
        parts = (terms.share * amount[is_oblique, None]).ravel()
        plain = super()._by_feature(tests[~is_oblique], amount[~is_oblique])
        return plain + np.bincount(terms.feature.ravel(), parts, self.n_features)
