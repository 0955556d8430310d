"""Choosing the way of trying cuts that suits a criterion."""

import numpy as np

from gputree.backends.numpy.cart.class_cuts import ClassCountSegments
from gputree.backends.numpy.cart.cuts import Segments
from gputree.backends.numpy.cart.medians import MedianSegments
from gputree.backends.numpy.cart.squared_cuts import SquaredSegments
from gputree.backends.numpy.cart.sum_cuts import SumSegments
from gputree.backends.numpy.state import Level, Training
from gputree.engine.problem import Problem

MANY_CLASSES, MANY_WEIGHTED_CLASSES = 5, 10


def counts_many_classes(problem: Problem | Training) -> bool:
    criterion = problem.criterion
    is_plain = not criterion.needs_grid and criterion.n_outputs == 1
    return (
        is_plain
        and criterion.n_classes >= _many(problem)
        and not problem.limits.min_weight_fraction
    )


def _many(problem: Problem | Training) -> int:
    return MANY_WEIGHTED_CLASSES if problem.criterion.weighted else MANY_CLASSES


def make_segments(
    training: Training,
    level: Level,
    nodes: np.ndarray,
    count: np.ndarray,
    rows: np.ndarray,
    before: np.ndarray,
) -> Segments:
    kind: type[Segments] = SumSegments
    if training.criterion.name == "absolute_error":
        kind = MedianSegments
    elif counts_many_classes(training):
        most_present = np.count_nonzero(level.nodes.sums[nodes], axis=1).max()
        kind = ClassCountSegments if most_present >= _many(training) else SumSegments
    criterion = training.criterion
    is_free = level.nodes.bounds is None and criterion.n_outputs == 1
    if kind is SumSegments and is_free and not criterion.is_logarithmic:
        kind = SquaredSegments
    return kind(training, level, nodes, count, rows, before)
