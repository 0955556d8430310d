"""CHAID's p-values and multipliers against exact ones, and how often it splits noise."""

import math
from decimal import Decimal
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from scipy import special, stats

from benchmarks.chaid import false_splits
from gputree import CHAIDClassifier, CHAIDRegressor
from gputree.algorithms.multiway.significance import (
    chi_square_log_p,
    f_log_p,
    log_group_counts,
    log_groupings,
)


def log_of(fraction):
    return math.log(fraction.numerator) - math.log(fraction.denominator)


@pytest.mark.parametrize("dof", [2, 10, 200, 5000])
def test_chi_square_tail(dof):
    """With even degrees of freedom, it is the chance of under dof / 2 Poisson events."""
    statistics = [dof, dof + 100, *range(dof + 1000, dof + 6000, 500), 10**5, 10**9]
    expected = []
    for statistic in statistics:
        total = term = Decimal(1)
        for count in range(1, dof // 2):
            term *= Decimal(statistic) / 2 / count
            total += term
        expected.append(float(total.ln()) - statistic / 2)
    found = chi_square_log_p(np.array(statistics, float), np.full(len(statistics), dof))
    assert found == pytest.approx(expected, rel=1e-10)


def test_chi_square_tail_of_one_degree():
    statistic = np.geomspace(0.01, 1e12, 100)
    expected = special.log_ndtr(-np.sqrt(statistic)) + np.log(2)
    assert chi_square_log_p(statistic, np.ones(100)) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("dof", [2, 8, 300])
@pytest.mark.parametrize("within_dof", [4, 1000, 10**6, 10**9])
def test_f_tail(dof, within_dof):
    """With even degrees of freedom, it is a finite negative binomial sum."""
    statistics, expected = [1, 5, 12, 100, 200, 700, 10**4, 10**9, 10**200], []
    for statistic in statistics:
        x = Decimal(within_dof) / (within_dof + dof * statistic)
        total = term = Decimal(1)
        for count in range(1, dof // 2):
            term *= (1 - x) * (within_dof // 2 + count - 1) / count
            total += term
        expected.append(float(total.ln() + within_dof // 2 * x.ln()))
    dofs = (np.full(len(statistics), float(each)) for each in (dof, within_dof))
    assert f_log_p(np.array(statistics, float), *dofs) == pytest.approx(expected, rel=1e-7)


def multiplier(n_levels, n_groups, is_ordinal, floats=False):
    arrays = np.array([n_levels]), np.array([n_groups])
    return log_groupings(*arrays, is_ordinal, np.array([floats]))[0]


@pytest.mark.parametrize("n_levels", range(2, 7))
def test_multipliers_count_the_groupings(n_levels):
    # Each grouping once: groups are numbered as they first appear.
    groupings = [
        own
        for own in product(*map(range, range(1, n_levels + 1)))
        if all(own[at] <= max(own[:at]) + 1 for at in range(1, n_levels))
    ]
    for n_groups in range(2, n_levels + 1):
        own = [list(each) for each in groupings if max(each) + 1 == n_groups]
        counts = {
            (False, False): len(own),
            (True, False): sum(each == sorted(each) for each in own),
            (True, True): sum(each[:-1] == sorted(each[:-1]) for each in own),
        }
        for kind, count in counts.items():
            assert math.exp(multiplier(n_levels, n_groups, *kind)) == pytest.approx(count)


@pytest.mark.parametrize(("c", "r"), [(1000, 2), (1000, 37), (300, 299), (20_000, 12)])
def test_multipliers_beyond_float64(c, r):
    onto = sum((-1) ** k * math.comb(r, k) * (r - k) ** c for k in range(r + 1))
    assert multiplier(c, r, False) == pytest.approx(log_of(Fraction(onto, math.factorial(r))))
    assert multiplier(c, r, True) == pytest.approx(math.log(math.comb(c - 1, r - 1)))


@pytest.mark.parametrize("n_levels", [2, 3, 10, 1000])
def test_the_numbers_of_groups_share_out_alpha(n_levels):
    multipliers = np.exp(log_group_counts(np.array(n_levels), np.arange(2, n_levels + 1)))
    assert (1 / multipliers).sum() == pytest.approx(1)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-9, 0), (1, 1e8)])
def test_both_tests_equal_scipys(scale, offset):
    rng = np.random.default_rng(0)
    x = rng.integers(4, size=200)
    y = (x / 3 + rng.normal(size=200)) * scale + offset
    unmerged = {"alpha_merge": 1, "max_depth": 1, "bonferroni": True}
    found = CHAIDRegressor(**unmerged).fit(x[:, None], y).tree_.significance
    expected = stats.f_oneway(*(y[x == level] - offset for level in range(4)))
    assert (found.dof[0], found.within_dof[0]) == (3, 196)
    assert (found.statistic[0], found.p[0]) == pytest.approx(tuple(expected), rel=1e-9, abs=0)

    labels = np.quantile(y, [0.3, 0.6]).searchsorted(y)
    found = CHAIDClassifier(**unmerged).fit(x[:, None], labels).tree_.significance
    expected = stats.chi2_contingency(stats.contingency.crosstab(x, labels).count)[:3]
    assert (found.statistic[0], found.p[0], found.dof[0]) == pytest.approx(
        expected, abs=0, rel=1e-9
    )


@pytest.mark.parametrize("estimator", [CHAIDClassifier, CHAIDRegressor])
def test_the_stronger_feature_wins_where_both_p_values_underflow(estimator):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=20_000)
    X = y[:, None] ^ (rng.random((20_000, 2)) < [0.2, 0.1])
    weak, both = (estimator(max_depth=1).fit(own, y).tree_ for own in (X[:, :1], X))
    assert weak.significance.p[0] == both.significance.p[0] == 0
    assert both.feature[0] == 1


NOISE = {
    "nominal": lambda rng: rng.integers(10, size=400),
    "nominal, rare": lambda rng: np.floor(20 * rng.random(400) ** 4),
    "ordinal": lambda rng: rng.integers(3, size=400),
    "continuous": lambda rng: rng.normal(size=400),
    "gaps": lambda rng: np.where(rng.random(400) < 0.2, np.nan, rng.normal(size=400)),
}


def noise_splits(model, column, trials):
    rng, count = np.random.default_rng(0), 0
    model.set_params(max_depth=1, categorical_features=[0] if "nominal" in column else None)
    for _ in range(trials):
        y = rng.normal(size=400)
        y = y if isinstance(model, CHAIDRegressor) else y > 0
        count += model.fit(NOISE[column](rng)[:, None], y).get_depth()
    return count


@pytest.mark.parametrize("column", NOISE)
@pytest.mark.parametrize(
    "model", [CHAIDClassifier(), CHAIDClassifier(exhaustive=True), CHAIDRegressor()], ids=str
)
def test_noise_seldom_splits(model, column):
    assert noise_splits(model, column, 100) <= stats.binom.ppf(0.99, 100, 0.05)


@pytest.mark.parametrize(
    ("column", "target"),
    [
        ("Rare categories", "A class of 3%"),
        ("Rare ordered levels", "A class of 3%"),
        ("Rare ordered levels", "Log-normal"),
        ("3 ordered levels", "Normal"),
    ],
)
def test_awkward_noise_splits_less_often_than_alpha(column, target):
    assert false_splits(column, target, n_rows=400, trials=150) <= 0.05


@pytest.mark.parametrize("estimator", [CHAIDClassifier, CHAIDRegressor])
def test_many_columns_of_noise_with_uneven_weights_seldom_split(estimator):
    rng, model = np.random.default_rng(0), estimator(max_depth=1)
    tables = (
        (rng.integers(2, size=(200, 30)), rng.integers(2, size=200), rng.lognormal(size=200))
        for _ in range(60)
    )
    assert sum(model.fit(*table).get_depth() for table in tables) <= 3


def test_a_limit_on_leaves_protects_rare_levels_with_a_rare_class():
    """Without it, one row of that class in a tiny level looks significant."""
    rng, model = (
        np.random.default_rng(0),
        CHAIDClassifier(min_samples_leaf=30, max_depth=1, bonferroni=True),
    )
    tables = ((rng.geometric(0.6, (400, 1)), rng.random(400) < 0.03) for _ in range(200))
    assert sum(model.fit(X, y).get_depth() for X, y in tables) <= 10


def test_without_the_adjustment_noise_usually_splits():
    assert noise_splits(CHAIDClassifier(bonferroni=False), "nominal", 40) > 20
