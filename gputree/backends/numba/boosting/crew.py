"""Python's side of a team: its memory, and keeping its helpers in their loop."""

from concurrent.futures import Future
from dataclasses import replace

import numpy as np

from gputree.backends.numba.boosting import state
from gputree.backends.numba.boosting.bins import Bins
from gputree.backends.numba.boosting.growth import work
from gputree.backends.numba.boosting.scan import LIVE_WORDS
from gputree.backends.numba.boosting.state import FinishedNodes, GrowingNodes, Member, Scoring, Team
from gputree.backends.numba.boosting.team import (
    FIRST_CLAIM,
    IN_LOOP,
    IN_PYTHON,
    LINE,
    MODE,
    N_DONE,
    STOPPED,
)
from gputree.backends.numba.cart.grower import Grower, blank_growth
from gputree.backends.numba.cart.kinds import BOOSTED_KIND
from gputree.backends.numba.columns import Columns
from gputree.backends.numba.runtime.records import Record, aligned_zeros
from gputree.engine.problem import Problem
from gputree.threads import Threads
from gputree.tuning import Tuning

CELLS_BETWEEN_PAUSES = 1 << 27
FIRST_ROUTES = 1 << 12
FEATURE_COST = 12  # of starting to search a feature, in bins


class Crew:
    def __init__(
        self, problem: Problem, columns: Columns, bins: Bins, sizes: Tuning, threads: Threads
    ) -> None:
        n_cells = columns.n_rows * columns.n_features
        n_parts = min(threads.count, n_cells // max(sizes.block_cells // 32, 1) + 1)
        self.team, self._pool = _new_team(problem, bins, n_parts, sizes), threads.pool
        self._members = [
            _new_member(at, self.team, problem, columns, sizes) for at in range(n_parts)
        ]
        self._work = work.compiled_for(self._members[0])
        self._helping: dict[int, Future[None]] = {}
        self._failure: Exception | None = None

    def lead(self, order: int) -> int:
        """Run the leader's loop on this thread, after waking the helpers that tired of waiting."""
        signals, leader = self.team.signals, self._members[0]
        signals[MODE], leader.order = IN_LOOP, order
        for at in range(1, len(self._members)):
            if at not in self._helping or self._helping[at].done():
                assert self._pool
                self._helping[at] = self._pool.submit(self._help, self._members[at])
        status = self._work(leader)
        signals[MODE] = IN_PYTHON
        if self._failure:
            raise self._failure
        return status

    def _help(self, member: Member) -> None:
        try:
            self._work(member)
        except Exception as error:
            # Or the leader would wait for this helper's part for ever.
            self._failure, self.team.signals[N_DONE] = error, 1 << 62

    def stop(self) -> None:
        self.team.signals[MODE] = STOPPED


def compile_crew() -> None:
    team = Team(scoring=Scoring(), bins=Bins(), nodes=GrowingNodes(), finished=FinishedNodes())
    work.compiled_for(Member(team=team, growth=blank_growth(BOOSTED_KIND).with_fixed_flags()))


def make_room_for_routes(team: Team, size: int) -> None:
    kept, team.nodes.routes = vars(team.nodes).get("routes", ()), np.empty(size, np.int32)
    team.nodes.routes[: len(kept)] = kept
    _allocate(team.finished, size, route_keys=1, route_children=1)


def _new_team(problem: Problem, bins: Bins, n_parts: int, sizes: Tuning) -> Team:
    (n_rows, n_features), limits = problem.table.shape, problem.limits
    n_leaves = min(limits.max_leaves or n_rows, 1 << min(limits.max_depth, 31))
    n_leaves = max(min(n_leaves, n_rows // limits.min_leaf_rows), 1)
    n_bins, most_routes = bins.first.item(-1), int(problem.features.n_levels.max()) + 1
    slot_words = n_bins * state.BIN_WORDS + 7 & ~7
    n_slots = n_leaves if limits.max_leaves else min(n_leaves, n_rows.bit_length() + 2)
    n_slots = min(n_slots, max(sizes.memory_budget // (8 * slot_words), 2))
    cost = (bins.n_bins + FEATURE_COST).cumsum()
    middles = cost - (bins.n_bins + FEATURE_COST) / 2
    reports = aligned_zeros((n_parts, state.REPORT_WORDS))
    team = Team(
        n_parts=n_parts,
        signals=aligned_zeros((FIRST_CLAIM + n_parts * LINE,)),
        reports=reports,
        real_reports=reports.view(np.float64),
        reported_routes=np.empty((n_parts, most_routes), np.int32),
        scoring=Scoring(),
        bins=bins,
        first_feature=middles.searchsorted(np.linspace(0, cost[-1], n_parts + 1)).astype(np.int32),
        least_histogram_rows=n_bins // n_features * sizes.subtract_rows // 96,
        least_shared_cells=sizes.block_cells // 128,
        rows=np.empty(n_rows, np.int32),
        nodes=GrowingNodes(),
        finished=FinishedNodes(),
        is_best_first=bool(limits.max_leaves),
        histograms=aligned_zeros((n_parts - 1 + n_slots, slot_words)),
        free_slots=np.empty(n_slots, np.int32),
        floor=aligned_zeros((LINE,)),
    )
    if problem.weights is not None:
        team.weights = np.ascontiguousarray(problem.weights)
    widths = {"starts": n_parts, "counts": n_parts, "extremes": state.N_EXTREMES}
    widths |= {"sums": state.NODE_WORDS, "statistics": state.N_STATISTICS}
    for nodes in (team.nodes, team.finished):
        names = [name for name in nodes.array_names() if not name.startswith("route")]
        _allocate(nodes, 2 * n_leaves, **{name: widths.get(name, 1) for name in names})
    _allocate(team, n_leaves, waiting=1, leaf_of_tag=1)
    make_room_for_routes(team, FIRST_ROUTES + most_routes)
    return team


def _new_member(
    number: int, team: Team, problem: Problem, columns: Columns, sizes: Tuning
) -> Member:
    weighted = replace(problem, criterion=replace(problem.criterion, weighted=True))
    growth = Grower(weighted, BOOSTED_KIND, columns, problem.targets, sizes).growth
    growth.local_from, growth.n_terms = -1, 1
    n_entries = 2 * team.bins.first.item(-1) + 1
    return Member(
        number=number,
        budget=CELLS_BETWEEN_PAUSES // columns.n_features,
        team=team,
        growth=growth.with_fixed_flags(),
        own_rows=np.empty(columns.n_rows, np.int32),
        own_histograms=growth.histograms,
        block=np.empty((2, state.BLOCK_ROWS)),
        block_sums=aligned_zeros((state.BLOCK_ROWS, state.BIN_WORDS)),
        live=np.empty((n_entries, LIVE_WORDS), np.int64),
        live_bounds=np.empty(n_entries),
        is_live=np.empty(team.bins.step, np.uint8),
    )


def _allocate(record: Record, length: int, **widths: int) -> None:
    for name, width in widths.items():
        shape = (length, width) if width > 1 else length
        setattr(record, name, np.empty(shape, record.dtype_of(name)))
