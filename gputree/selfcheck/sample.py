"""A small made-up problem that takes the same kernels as a real one."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from gputree.backends.gpus import Variant, variant_of
from gputree.engine.problem import Criterion, Features, Limits, Problem

N_ROWS, N_FEATURES, MAX_DEPTH = 3000, 6, 7
LEVELS = (0, 0, 0, 0, 5, 100)  # of each column, in a problem that has unordered ones
FEW_CLASSES, MANY_CLASSES = 3, 300
MISSING_SHARE = 0.05


class Kind(NamedTuple):
    """All that decides which kernels a problem runs, and what they are compiled for."""

    variant: Variant
    has_unordered: bool
    has_directions: bool
    random_cuts: bool
    draws_features: bool
    has_bins: bool

    @classmethod
    def of(cls, problem: Problem) -> "Kind":
        own = problem.features
        switches = own.has_unordered, own.has_directions, own.random_cuts, own.are_drawn
        return cls(variant_of(problem), *switches, problem.has_bins)


def sample_like(problem: Problem) -> Problem:
    """Make a small problem of the same `Kind`. None of the real rows is used."""
    kind, random = Kind.of(problem), np.random.default_rng(0)
    variant, criterion = kind.variant, _criterion_like(problem.criterion, kind.variant)
    features = Features(
        n_levels=np.array(LEVELS) * kind.has_unordered,
        directions=(np.arange(N_FEATURES) == 0).astype(np.int8) * kind.has_directions,
        n_drawn=N_FEATURES // 2 if kind.draws_features else N_FEATURES,
        random_cuts=kind.random_cuts,
        # Little, so that sets still win splits. Random sets are never charged.
        level_weight=0.1 * (kind.has_unordered and not kind.random_cuts),
    )
    shares = random.random((N_ROWS, N_FEATURES))
    table = _cells(shares, features.n_levels, variant.cell, random)
    has_weights = criterion.weighted and not criterion.whole_weights
    return Problem(
        table=csr_array(table) if variant.sparse else table,
        targets=_targets(shares, criterion, random).astype(variant.target),
        weights=random.uniform(0.1, 3, (N_ROWS, 1)) if has_weights else None,
        criterion=criterion,
        limits=Limits(MAX_DEPTH, 2, 1, min_weight_fraction=0.002 * variant.constrained),
        features=features,
        has_bins=kind.has_bins,
    )


def _criterion_like(criterion: Criterion, variant: Variant) -> Criterion:
    if not criterion.n_classes:
        n_classes = 0
    elif variant.target.itemsize > 1:
        n_classes = MANY_CLASSES
    else:
        # Few enough in all for the second histogram.
        n_classes = 2 if criterion.is_binary or variant.multi_output else FEW_CLASSES
    return replace(criterion, classes_per_output=(n_classes,) * (1 + variant.multi_output))


def _cells(
    shares: np.ndarray, n_levels: np.ndarray, cell: np.dtype[Any], random: np.random.Generator
) -> np.ndarray:
    """Numbers of both signs, a column of ties, a column that is half zeros, and NaNs."""
    lowest, highest = -1000, 1000
    if cell.kind != "f":
        lowest, highest = max(np.iinfo(cell).min, lowest), min(np.iinfo(cell).max, highest)
    table = lowest + shares * (highest - lowest)
    table[:, 2] = np.floor(shares[:, 2] * 4)
    table[:, 3] *= shares[:, 3] > 0.5
    table = np.where(n_levels > 0, np.floor(shares * n_levels), table)
    if cell.kind == "f":
        table[:, 1:][random.random((N_ROWS, N_FEATURES - 1)) < MISSING_SHARE] = np.nan
    return table.astype(cell)


def _targets(shares: np.ndarray, criterion: Criterion, random: np.random.Generator) -> np.ndarray:
    """Positive, as Poisson needs. Every column matters, and noise keeps many bins live."""
    signal = shares[:, :4].sum(axis=1) + np.floor(shares[:, 4:] * LEVELS[4:]).sum(axis=1) % 2 / 2
    signal += np.floor(shares[:, 4] * LEVELS[4]) % 2
    values = signal[:, None] + 2 * random.random((N_ROWS, criterion.n_outputs))
    if not (n_classes := criterion.classes_per_output[0]):
        return values
    ranks = values.argsort(axis=0).argsort(axis=0)
    return ranks * n_classes // N_ROWS + n_classes * np.arange(criterion.n_outputs)
