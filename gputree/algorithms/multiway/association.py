"""CHAID's two tests of whether groups differ. Sums have the channels first and the pairs last."""

from functools import reduce
from typing import NamedTuple, Protocol

import numpy as np
from scipy import special

from gputree.algorithms.multiway.significance import chi_square_log_p, f_log_p
from gputree.algorithms.multiway.tables import Tables
from gputree.engine.elementwise import real
from gputree.engine.scoring import NodeTable, add_in_order, weight_of

MAX_LOOPED_TERMS = 32  # up to here, a call for each term beats a running sum


def _total(terms: np.ndarray, axis: int = 0) -> np.ndarray:
    """Sum in a fixed order. `np.sum` orders by shape, so the batch size would move a last bit."""
    terms = terms.swapaxes(0, axis)
    return reduce(np.add, terms) if len(terms) <= MAX_LOOPED_TERMS else add_in_order(terms)


class Outcome(NamedTuple):
    """The result of a test. `within_dof` is the F test's second degrees of freedom, or NaN."""

    statistic: np.ndarray
    dof: np.ndarray
    within_dof: np.ndarray
    log_p: np.ndarray


class Association(Protocol):
    def sums(self, table: NodeTable, nodes: np.ndarray, tables: Tables) -> np.ndarray:
        """Return the tables as the other methods read them: floats that add when groups merge."""

    def weight(self, sums: np.ndarray) -> np.ndarray:
        """Return each group's weight."""

    def similarity(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return a number that rises with the p-value of testing two groups for a difference."""

    def similarity_at(self, alpha: float) -> float:
        """Return the similarity of two groups whose p-value is `alpha`."""

    def test(self, sums: np.ndarray) -> Outcome:
        """Test whether the groups, on the second axis, differ. Empty groups are ignored."""

    def cautious_log_p(self, sums: np.ndarray) -> np.ndarray:
        """Return a log p-value that, unlike `test`'s, a few extreme rows cannot make tiny."""


class ChiSquare:
    """Pearson's test, with no continuity correction, over the classes that are present."""

    def __init__(self, n_classes: int) -> None:
        self._is_binary = n_classes == 2  # one degree of freedom, so no p-value is needed

    def sums(self, table: NodeTable, nodes: np.ndarray, tables: Tables) -> np.ndarray:
        return tables.weights(table, nodes)

    def weight(self, sums: np.ndarray) -> np.ndarray:
        return _total(sums)

    def similarity(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        weight, other, both = _total(first), _total(second), first + second
        terms = (first / weight - second / other) ** 2 * (other / np.where(both > 0, both, 1))
        statistic = _total(terms) * weight
        if self._is_binary:
            return -statistic
        return chi_square_log_p(statistic, np.count_nonzero(both, axis=0) - 1)

    def similarity_at(self, alpha: float) -> float:
        return -special.chdtri(1, alpha) if self._is_binary else np.log(alpha)

    def test(self, sums: np.ndarray) -> Outcome:
        expected, dof = _expected(sums)
        statistic = _pearson(sums - expected, expected)
        return Outcome(statistic, dof, np.full(len(dof), np.nan), chi_square_log_p(statistic, dof))

    def cautious_log_p(self, sums: np.ndarray) -> np.ndarray:
        """Use the lesser of Pearson's and the likelihood-ratio statistic, with Yates's correction.

        Where few rows are expected, the first overrates a surplus and the second a shortfall.
        """
        expected, dof = _expected(sums)
        excess = sums - expected
        excess -= np.clip(excess, -0.5, 0.5) * (dof == 1)
        ratio = 2 * _total(_total(special.kl_div(np.maximum(expected + excess, 0), expected)))
        return chi_square_log_p(np.clip(ratio, 0, _pearson(excess, expected)), dof)


def _expected(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sums if groups and classes were unrelated, and the degrees of freedom."""
    by_group, by_class = _total(sums), _total(sums, axis=1)[:, None]
    n_groups, n_classes = np.count_nonzero(by_group, axis=0), np.count_nonzero(by_class, (0, 1))
    return by_class / _total(by_group) * by_group, (n_groups - 1) * (n_classes - 1)


def _pearson(excess: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return _total(_total(excess / np.where(expected > 0, expected, 1) * excess))


class Variance:
    """The F test of a one-way analysis of variance.

    Its sums are the weight, the centred target, its square, and that square's rounding.
    """

    def sums(self, table: NodeTable, nodes: np.ndarray, tables: Tables) -> np.ndarray:
        shift, (target, square) = table.grid.weight_shift[nodes[tables.slot]], tables.sums[:2]
        rounding = tables.rows + square * 2.0**-48  # each row's was rounded down by less than 1
        on_grid = [weight_of(table.criterion, tables.sums, shift), target, square, rounding]
        return np.ldexp(real(np.stack(on_grid)), -shift)

    def weight(self, sums: np.ndarray) -> np.ndarray:
        return sums[0]

    def similarity(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return self.test(np.stack([first, second], axis=1)).log_p

    def similarity_at(self, alpha: float) -> float:
        return np.log(alpha)

    def test(self, sums: np.ndarray) -> Outcome:
        return self._test(sums, is_cautious=False)

    def cautious_log_p(self, sums: np.ndarray) -> np.ndarray:
        """A group's mean is judged by its own variance where that exceeds the pooled one.

        An outlier that moves a small group's mean then also widens its error.
        """
        return self._test(sums, is_cautious=True).log_p

    def _test(self, sums: np.ndarray, is_cautious: bool) -> Outcome:
        (weight, target), (total, whole, squares, rounding) = sums[:2], _total(sums, axis=1)
        mean, n_groups = target / np.where(weight > 0, weight, 1), np.count_nonzero(weight, axis=0)
        within = np.maximum(squares - _total(target * mean), rounding)
        dof, within_dof = n_groups - 1, total - n_groups
        if is_cautious:
            variance = (sums[2] - target * mean) / np.maximum(weight - 1, 1)
            weight = weight / np.fmax(variance / within * within_dof, 1)
            total, whole = _total(weight), _total(weight * mean)
        between = _total(weight * (mean - whole / total) ** 2)
        statistic = np.minimum(between / np.maximum(dof, 1) / within * within_dof, 1e300)
        return Outcome(statistic, dof, within_dof, f_log_p(statistic, dof, within_dof))
