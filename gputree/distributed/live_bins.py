"""Searching inside live bins. One worker searches each bin, on rows that all shards send it."""

from typing import NamedTuple

import numpy as np

from gputree.distributed import answers
from gputree.distributed.rows import ShardRows, order_by_group
from gputree.distributed.team import Team
from gputree.distributed.worker import WorkerState
from gputree.engine.candidates import Candidates
from gputree.engine.host_table import Table
from gputree.engine.protocols.shards import BinCells, Coordinator
from gputree.engine.scoring import NodeTable
from gputree.engine.thresholds import BUDGET_PER_LIVE_CELL, Insides
from gputree.ranges import group_ranges, offsets, slices
from gputree.threads import Threads

SMALL_NODES_PER_SEARCHER = 32  # with fewer cells, sorting here is faster than sending them


class Cells(NamedTuple):
    rows: ShardRows  # with only the value in its bin's feature
    n_rows: np.ndarray  # of each bin


class LiveBinSearch:
    def __init__(
        self, team: Team, holders: list[int], coordinator: Coordinator, small_node_rows: int
    ) -> None:
        self._team, self._holders, self._coordinator = team, holders, coordinator
        self._least_cells = SMALL_NODES_PER_SEARCHER * small_node_rows

    def __call__(self, nodes: NodeTable, insides: Insides) -> list[Candidates]:
        if not len(insides.node):
            return []
        # Both placements of the missing rows share a bin's cells.
        is_first = (np.diff(insides.pair, prepend=-1) | np.diff(insides.bin, prepend=-1)) != 0
        first = np.append(np.flatnonzero(is_first), len(is_first))
        bins, source, team = insides.at(first[:-1]), is_first.cumsum() - 1, self._team
        n_cells = int(bins.n_rows.sum())
        most = max(team.budget // BUDGET_PER_LIVE_CELL, 1)
        if n_cells <= min(self._least_cells, most):
            asked = dict.fromkeys(self._holders, (_addresses(bins), {0: slice(None)}))
            parcels = [own[0] for own in team.ask(_pack, asked)]
            return [_search(self._coordinator, nodes, insides, source, parcels, Threads())]

        n_rounds = -(-n_cells // (most * len(team)))
        size = max(-(-n_cells // (n_rounds * len(team))), min(self._least_cells, most) // 2)
        shares, found = group_ranges(bins.n_rows, size), []
        for turn in slices(len(shares), len(team)):
            start, stop, packing, unpacking = shares[turn][0].start, shares[turn][-1].stop, {}, {}
            for rank, share in enumerate(shares[turn]):
                packing[rank] = slice(share.start - start, share.stop - start)
                own = slice(first[share.start], first[share.stop])
                unpacking[rank] = nodes, insides.at(own), source[own] - share.start
            asked = dict.fromkeys(self._holders, (_addresses(bins.at(slice(start, stop))), packing))
            found += team.exchange(_pack, asked, _unpack, unpacking)
        return found


def _addresses(bins: Insides) -> tuple[np.ndarray, ...]:
    return bins.node, bins.feature, bins.bin


def _pack(
    worker: WorkerState, bins: tuple[np.ndarray, ...], shares: dict[int, slice]
) -> dict[int, Cells]:
    rows, n_rows = answers.rows_in_bins(worker, *bins)
    table, weights = worker.rows.table, worker.tree_weights
    values = Table(table).cells(rows, bins[1].repeat(n_rows))
    targets = worker.tree_targets.take(rows, axis=0)
    cells = ShardRows(values, targets, None if weights is None else weights.take(rows))
    edges, parcels = np.append(0, n_rows.cumsum()), {}
    for rank, share in shares.items():
        start, stop, _ = share.indices(len(n_rows))
        parcels[rank] = Cells(cells.take(slice(edges[start], edges[stop])), n_rows[share])
    return parcels


def _unpack(
    worker: WorkerState,
    parcels: dict[int, Cells],
    nodes: NodeTable,
    bins: Insides,
    source: np.ndarray,
) -> Candidates:
    cells = list(parcels.values())
    return _search(worker.coordinator, nodes, bins, source, cells, worker.threads)


def _search(
    coordinator: Coordinator,
    nodes: NodeTable,
    bins: Insides,
    source: np.ndarray,
    parcels: list[Cells],
    threads: Threads,
) -> Candidates:
    """`source` says which of the parcels' bins holds the cells of each of `bins`."""
    n_rows = [parcel.n_rows for parcel in parcels]
    start = offsets(np.sum(n_rows, axis=0)).take(source)
    cells = BinCells(
        *ShardRows.join([each.rows for each in parcels]), order_by_group(n_rows), start
    )
    return coordinator.search_cells(nodes, bins, cells, threads)
