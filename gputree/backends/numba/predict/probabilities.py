"""The compiled twin of `probabilities` in engine/losses.py."""

from gputree.backends.numba.runtime import scalars  # noqa: F401  (compiles the formulas)
from gputree.backends.numba.runtime.compiling import Entry, loop
from gputree.backends.numba.runtime.records import Doubles, Record
from gputree.engine.elementwise import larger, where
from gputree.engine.losses import EXPONENTIAL, MULTINOMIAL, portable_exp


class Shares(Record):
    loss: int
    n_classes: int
    scores: Doubles  # (rows, columns)
    shares: Doubles  # (rows, classes)


@Entry
def find_shares(job: Shares) -> None:
    if job.loss == MULTINOMIAL:
        _softmax(job)
        return
    scores, shares, factor = job.scores, job.shares, 2 if job.loss == EXPONENTIAL else 1
    for row in range(len(scores)):
        log_odds = scores[row] * factor
        odds = portable_exp(-abs(log_odds))
        lower, higher = odds / (1 + odds), 1 / (1 + odds)
        shares[2 * row] = where(log_odds > 0, lower, higher)
        shares[2 * row + 1] = where(log_odds < 0, lower, higher)


@loop
def _softmax(job: Shares) -> None:
    """The exponentials have a loop of their own, which vector instructions can run."""
    scores, shares, n_classes = job.scores, job.shares, job.n_classes
    n_rows = len(scores) // n_classes
    for row in range(n_rows):
        first = row * n_classes
        highest = scores[first]
        for at in range(first, first + n_classes):
            highest = larger(highest, scores[at])
        for at in range(first, first + n_classes):
            shares[at] = scores[at] - highest
    for at in range(len(shares)):
        shares[at] = portable_exp(shares[at])
    for row in range(n_rows):
        first, total = row * n_classes, 0.0
        for at in range(first, first + n_classes):
            total += shares[at]
        for at in range(first, first + n_classes):
            shares[at] /= total
