"""What the NumPy primitives share: the training data, a level of nodes, candidate splits."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from gputree.backends.numpy.encode import Bins
from gputree.backends.numpy.table import Table
from gputree.backends.numpy.threads import Threads
from gputree.backends.protocol import Criterion, Limits
from gputree.tuning import Tuning


@dataclass(frozen=True)
class Training:
    table: Table
    bins: Bins
    targets: np.ndarray
    weights: np.ndarray | None
    criterion: Criterion
    limits: Limits
    tuning: Tuning
    threads: Threads


class Grid(NamedTuple):
    """Per node: weights count in 2^-weight_shift, targets from the centre in 2^-target_shift."""

    centre: np.ndarray
    target_shift: np.ndarray
    weight_shift: np.ndarray


class Candidates(NamedTuple):
    """Splits that send values up to `low` left. Among equal scores, the lowest fields win."""

    node: np.ndarray
    score: np.ndarray
    feature: np.ndarray
    low: np.ndarray
    missing_right: np.ndarray

    def at(self, index: np.ndarray) -> "Candidates":
        return Candidates(*(column.take(index) for column in self))

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass
class Level:
    """A node's rows are rows[start : start + count]. Every other array has an entry per node."""

    depth: int
    rows: np.ndarray
    start: np.ndarray
    count: np.ndarray
    grid: Grid
    sums: np.ndarray  # (nodes, channels)
    weight: np.ndarray
    score_scale: np.ndarray  # turns a gain into a score
    statistics: np.ndarray
    small: np.ndarray  # the numbers of the open small nodes
    large: np.ndarray
    open_rows: int
    splits: list[Candidates] = field(default_factory=list)
