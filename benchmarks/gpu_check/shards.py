"""Asks a CUDA shard and a NumPy one what a cluster's client would. This needs no Dask."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gputree import tuning
from gputree.backends.cuda.device import Device
from gputree.backends.cuda.shard import CudaShard
from gputree.backends.numpy.encode import choose_bins
from gputree.backends.numpy.grid import choose_grid
from gputree.backends.numpy.shards.shard import NumpyShard
from gputree.engine.candidates import Candidates
from gputree.engine.host_table import Table
from gputree.engine.problem import Criterion, Features, Limits, Problem
from gputree.engine.protocols.core import Roots
from gputree.engine.protocols.shards import Shard
from gputree.ranges import offsets
from gputree.threads import Threads
from gputree.tree import CategoryRoutes

N_LEVELS = np.array([0, 0, 0, 0, 5])
UNORDERED_FEATURE = 4
LISTED_BINS = np.arange(0, 255, 3)


def shards_agree(device: Device, n_rows: int) -> bool:
    problem = _problem(n_rows)
    # From too few rows, so that some guesses of a bin's only value are wrong.
    bins = choose_bins(Table(problem.table[:500]), tuning.NUMPY.max_bins)
    shards = CudaShard(problem, bins, device), NumpyShard(problem, bins, tuning.NUMPY, Threads())
    with np.errstate(all="ignore"):
        pairs = zip(*(_answers(shard, problem) for shard in shards), strict=True)
        return all(np.array_equal(*pair, equal_nan=True) for pair in pairs)


def _problem(n_rows: int) -> Problem:
    rng = np.random.default_rng(0)
    table = rng.standard_normal((n_rows, len(N_LEVELS)))
    table[:, 3] = np.rint(table[:, 3]) + (rng.random(n_rows) < 0.002) * 1e-9
    table[:, UNORDERED_FEATURE] = rng.integers(N_LEVELS[UNORDERED_FEATURE], size=n_rows)
    targets = table[:, :1] + rng.standard_normal((n_rows, 1))
    table[rng.random(table.shape) < 0.05] = np.nan
    criterion = Criterion("squared_error", (0,), weighted=False)
    return Problem(table, targets, None, criterion, Limits(n_rows, 2, 1), Features.plain(N_LEVELS))


def _answers(shard: Shard, problem: Problem) -> Iterator[Any]:
    """Each level splits its first node and leaves the other as a leaf."""
    yield shard.only_value
    shard.start(Roots.of(problem.features))
    first, no_routes = np.zeros(1, np.intp), CategoryRoutes()
    levels = np.arange(N_LEVELS[UNORDERED_FEATURE])
    by_level = CategoryRoutes(CategoryRoutes.key_of(first, levels), (levels % 2).astype(np.int32))
    for feature, routes in ((0, no_routes), (UNORDERED_FEATURE, by_level), (1, no_routes)):
        yield from _level_answers(shard, problem.criterion, feature)
        split = Candidates(first, np.zeros(1), first + feature, np.zeros(1), first == feature)
        high, has_missing = shard.partition(split, routes)
        yield from (shard.n_rows, has_missing, high if routes is no_routes else 0)


def _level_answers(shard: Shard, criterion: Criterion, feature: int) -> Iterator[Any]:
    count = shard.n_rows
    node, zeros = np.arange(len(count)), np.zeros_like(count)
    yield (extremes := shard.extremes(node))
    negated_lowest, highest, heaviest = extremes.T
    ranges = -negated_lowest[None], highest[None], heaviest
    shard.use_grid(choose_grid(criterion, count, *ranges, zeros, None)[0])
    yield shard.sums(node)
    yield shard.histogram(node, node, range(len(N_LEVELS)))
    yield from shard.group_sums(node, zeros + UNORDERED_FEATURE)
    yield shard.value_ranges(node, zeros + feature)
    yield shard.side_sums(node, zeros + feature, zeros + 0.5)
    yield _sorted_within(shard.rows_of(node), count)

    pairs = node.repeat(len(LISTED_BINS))
    bins = np.tile(LISTED_BINS, len(node))
    rows, n_rows = shard.rows_in_bins(pairs, np.full_like(pairs, 2), bins)
    yield from (n_rows, _sorted_within(rows, n_rows))


def _sorted_within(rows: np.ndarray, count: np.ndarray) -> np.ndarray:
    """A GPU lists each range's rows in no fixed order."""
    return rows[np.lexsort((rows, offsets(count).repeat(count)))]
