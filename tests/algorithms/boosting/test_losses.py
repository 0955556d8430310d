"""The portable arithmetic of the losses, against NumPy's and SciPy's."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from gputree.engine import losses

RNG = np.random.default_rng(0)
MARGINS = np.concatenate([RNG.normal(size=2000) * scale for scale in (1e-9, 1, 30)])


def test_exp_is_within_two_steps_of_numpys():
    x = np.concatenate([MARGINS, np.linspace(-700, 700, 5001), np.log(2) * np.arange(-9.5, 10)])
    np.testing.assert_array_max_ulp(losses.portable_exp(x), np.exp(x), 2)
    assert losses.portable_exp(np.zeros(1)) == 1


def test_exp_stays_finite_and_positive():
    found = losses.portable_exp(np.array([-np.inf, -1e300, 1e300, np.inf]))
    np.testing.assert_allclose(found, np.exp([-700, -700, 700, 700]), rtol=1e-15)


def test_log1p_has_13_digits():
    x = np.concatenate([np.linspace(0, 1, 5001), 10.0 ** -np.arange(300)])
    np.testing.assert_allclose(losses.portable_log1p(x), np.log1p(x), rtol=1e-13)


def test_the_losses_of_two_classes():
    labels = RNG.integers(2, size=len(MARGINS))
    sign = 2 * labels - 1
    gradient, loss = losses.gradient_and_loss(losses.BINOMIAL, 0, labels, MARGINS)
    np.testing.assert_allclose(gradient, sign * expit(-sign * MARGINS), rtol=1e-14)
    np.testing.assert_allclose(loss, 2 * np.logaddexp(0, -sign * MARGINS), rtol=1e-13)
    gradient, loss = losses.gradient_and_loss(losses.EXPONENTIAL, 0, labels, MARGINS)
    np.testing.assert_allclose(loss, np.exp(-sign * MARGINS), rtol=1e-14)
    np.testing.assert_array_equal(gradient, sign * loss)


@pytest.mark.parametrize("kind", range(losses.MULTINOMIAL))
def test_a_gradient_is_the_slope_of_its_loss(kind):
    target, score, step = RNG.integers(2, size=200), RNG.normal(size=200), 1e-7
    gradient, _ = losses.gradient_and_loss(kind, 0.7, target, score)
    below, above = (
        losses.gradient_and_loss(kind, 0.7, target, score + by)[1] for by in (-step, step)
    )
    reported_as = 2 if kind in (losses.SQUARED, losses.BINOMIAL) else 1  # as in scikit-learn
    np.testing.assert_allclose((below - above) / (2 * step), reported_as * gradient, atol=1e-6)


def test_small_probabilities_keep_their_digits():
    for kind, factor in ((losses.BINOMIAL, 1), (losses.EXPONENTIAL, 2)):
        expected = expit(factor * MARGINS[:, None] * [-1, 1])
        np.testing.assert_allclose(losses.probabilities(kind, MARGINS[:, None]), expected, 1e-14)
    scores = MARGINS.reshape(-1, 3) + 1000
    found = losses.probabilities(losses.MULTINOMIAL, scores)
    np.testing.assert_allclose(found, softmax(scores, axis=1), rtol=1e-14)
