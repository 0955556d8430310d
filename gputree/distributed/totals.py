"""Putting each question about the rows to every worker, and adding up the answers."""

from collections.abc import Callable, Iterable

import numpy as np

from gputree.distributed import answers
from gputree.distributed.answers import Answer
from gputree.distributed.live_bins import LiveBinSearch
from gputree.distributed.table import ShardedTable
from gputree.engine.candidates import Candidates
from gputree.engine.protocols.core import Groups, Roots
from gputree.engine.scoring import Grid, NodeTable
from gputree.engine.thresholds import Insides
from gputree.tree import CategoryRoutes


class ShardTotals:
    """The `AllShards` of a Dask cluster."""

    def __init__(self, table: ShardedTable, needs_grid: bool, search: LiveBinSearch) -> None:
        self._table, self._needs_grid, self._search = table, needs_grid, search
        self.message_bytes = table.team.budget // len(table.team)
        self._sent_ahead: list[Answer] = []

    def start(self, roots: Roots) -> int:
        table, (seeds, weights, included, targets, _), arguments = self._table, roots, {}
        for rank in table.holders:
            mask = None if included is None else table.own_part(rank, included)
            own = Roots(seeds, None, mask, targets)
            if isinstance(weights, np.ndarray):
                own = own._replace(weights=table.own_part(rank, weights[0])[None])
            arguments[rank] = own, weights is not None and own.weights is None
        return sum(table.team.ask(answers.start, arguments))

    def _ask_unless_sent(self, function: Callable[..., Answer], *arguments: object) -> list[Answer]:
        """Use the answers that came with the last `partition`, if any, to save a message."""
        sent, self._sent_ahead = self._sent_ahead, []
        return sent or self._table.ask(function, *arguments)

    def extremes(self, node: np.ndarray) -> np.ndarray:
        return _total(self._ask_unless_sent(answers.extremes, node), len(node), np.maximum, -np.inf)

    def sums(self, node: np.ndarray, grid: Grid) -> np.ndarray:
        found = self._ask_unless_sent(answers.sums, node, grid if self._needs_grid else None)
        return _total(found, len(node))

    def histogram(self, node: np.ndarray, summed: np.ndarray, draw: range) -> np.ndarray:
        dtype = np.int64 if self._needs_grid else np.int32
        return _total(self._table.ask(answers.histogram, node, summed, draw, dtype), len(node))

    def search_bins(self, nodes: NodeTable, bins: Insides) -> list[Candidates]:
        return self._search(nodes, bins)

    def group_sums(self, node: np.ndarray, feature: np.ndarray) -> Groups:
        found = filter(None, self._table.ask(answers.group_sums, node, feature))
        pair, group, sums = map(np.concatenate, zip(*found, strict=True))
        keys, place = np.unique(pair << 32 | group, return_inverse=True)
        total = np.zeros((len(keys), sums.shape[1]), np.int64)
        np.add.at(total, place, sums)
        return Groups(keys >> 32, keys & 0xFFFFFFFF, total)

    def value_ranges(self, node: np.ndarray, feature: np.ndarray) -> np.ndarray:
        found = self._table.ask(answers.value_ranges, node, feature)
        return _total(found, len(node), np.fmax, np.nan)

    def side_sums(self, node: np.ndarray, feature: np.ndarray, pivot: np.ndarray) -> np.ndarray:
        return _total(self._table.ask(answers.side_sums, node, feature, pivot), len(node))

    def partition(self, splits: Candidates, routes: CategoryRoutes) -> tuple[np.ndarray, ...]:
        found = self._table.ask(answers.partition, splits, routes, self._needs_grid)
        n_rows, high, has_missing, measured = zip(*found, strict=True)
        self._sent_ahead = list(measured)
        return np.sum(n_rows, axis=0), np.min(high, axis=0), np.any(has_missing, axis=0)


def _total(
    found: Iterable[Answer], size: int, combine: np.ufunc = np.add, blank: float = 0
) -> np.ndarray:
    parts = [(own, values) for own, values in found if values is not None]
    first = parts[0][1]
    dtype = np.int64 if first.dtype.kind == "i" else first.dtype
    total = np.full((size, *first.shape[1:]), blank, dtype)
    for own, values in parts:
        at = slice(None) if len(own) == size else own
        total[at] = combine(total[at], values)
    return total
