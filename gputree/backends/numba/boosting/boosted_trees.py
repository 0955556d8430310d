"""The compiled booster, bound to the `WholeTrees` and `Scores` protocols."""

from collections.abc import Callable

import numpy as np

from gputree.backends.numba.boosting import growth, state
from gputree.backends.numba.boosting.bins import make_bins
from gputree.backends.numba.boosting.crew import Crew, make_room_for_routes
from gputree.backends.numba.boosting.state import Scoring
from gputree.backends.numba.cart.compiled_trees import CompiledTrees
from gputree.backends.numba.cart.kinds import BOOSTED_KIND
from gputree.backends.numpy.boosting.scores import NumpyScores, Walk
from gputree.cells import float_type
from gputree.engine.losses import Loss
from gputree.engine.problem import Problem
from gputree.engine.protocols.backend import Backend
from gputree.engine.protocols.boosting import HELD_OUT, IN_BAG, N_ROLES, ScoredRows
from gputree.engine.protocols.cart import Grown, WholeTree
from gputree.engine.protocols.core import Roots
from gputree.threads import Threads
from gputree.tree import CategoryRoutes

EVERY_ROW = np.empty(0, np.uint8)


class BoostedTrees(CompiledTrees):
    def __init__(self, problem: Problem, threads: Threads, backend: Backend) -> None:
        super().__init__(problem, BOOSTED_KIND, threads, backend)
        bins = make_bins(self._columns, self.tuning, threads)
        self.crew = Crew(problem, self._columns, bins, self.tuning, threads)
        self._cell_type = float_type(problem.table.dtype)

    def _wants_row_histograms(self) -> bool:
        return False

    def grow_whole(self, roots: Roots, on_rows_done: Callable[[int], None]) -> list[WholeTree]:
        crew, team = self.crew, self.crew.team
        assert roots.targets is not None and roots.leaves is not None
        team.seed, team.gradients, team.leaves = roots.seeds.item(), roots.targets, roots.leaves
        team.included = EVERY_ROW if roots.included is None else roots.included.view(np.uint8)
        team.n_splits_left = len(team.waiting) - 1
        status = crew.lead(growth.START_TREE)
        while status != growth.DONE:
            if status == growth.NEEDS_ROOM:
                make_room_for_routes(team, 2 * len(team.nodes.routes))
            status = crew.lead(growth.GO_ON)
        return [WholeTree(self._finished_nodes(), team.nodes.gain[:0])]

    def _finished_nodes(self) -> Grown:
        tree, size = self.crew.team.finished, self.crew.team.nodes.size
        n_routes = tree.n_routes
        return Grown(
            tree.feature[:size].copy(),
            tree.low[:size].astype(self._cell_type),
            tree.high[:size].astype(self._cell_type),
            tree.missing_seen[:size].astype(np.int8),
            tree.n_rows[:size].copy(),
            tree.statistics[:size].copy(),
            CategoryRoutes(
                tree.route_keys[:n_routes].copy(), tree.route_children[:n_routes].copy()
            ),
        )

    def scores(self, rows: ScoredRows) -> "CompiledScores":
        return CompiledScores(rows, self._walk_in(rows), self.crew)


class CompiledScores(NumpyScores):
    """The passes that every round makes are compiled. The others stay NumPy's."""

    def __init__(self, rows: ScoredRows, walk: Walk, crew: Crew) -> None:
        super().__init__(rows, walk)
        self._crew = crew
        self._roles[:] = IN_BAG if rows.held_out is None else rows.held_out * HELD_OUT
        most_nodes = len(crew.team.finished.feature)
        self._scoring = Scoring(
            centres=np.empty(most_nodes),
            scales=np.empty(most_nodes),
            steps=np.empty(most_nodes),
            leaf_sums=np.empty((crew.team.n_parts, most_nodes + state.REPORT_WORDS), np.int64),
            n_rows=rows.n_rows,
            n_columns=len(self._scores),
            targets=self._targets,
            weights_on_grid=self._weights_on_grid,
            scores=self._scores,
            gradients=self._gradients,
            roles=self._roles,
            leaves=self._leaves,
        )
        if rows.weights is not None:
            self._scoring.weights = self._weights

    def _run(self, task: int) -> None:
        self._crew.team.scoring = self._scoring
        self._crew.lead(task)

    def _assign_roles(self, seed: int, share: float) -> np.ndarray:
        self._scoring.seed, self._scoring.share = np.uint64(seed), share
        self._run(state.DRAW_BAG)
        return self._crew.team.reports[:, :N_ROLES].sum(axis=0)

    def update_gradients(self, loss: Loss, scale: float) -> tuple[np.ndarray, float]:
        scoring, team = self._scoring, self._crew.team
        scoring.is_whole_table = not len(self._outside)
        (scoring.loss, scoring.parameter), scoring.scale = loss, scale
        self._run(state.UPDATE_GRADIENTS)
        return team.reports[:, :N_ROLES].sum(axis=0), max(team.real_reports[:, N_ROLES].tolist())

    def leaf_sums(
        self, column: int, loss: Loss, centre: np.ndarray, scale: np.ndarray
    ) -> np.ndarray:
        scoring, size = self._scoring, len(scale)
        (scoring.loss, scoring.parameter), scoring.column = loss, column
        scoring.centres[:size], scoring.scales[:size] = centre, scale
        scoring.leaf_sums[:, :size] = 0
        self._run(state.SUM_LEAVES)
        return scoring.leaf_sums[:, :size].sum(axis=0)

    def add(self, column: int, steps: np.ndarray) -> None:
        self._scoring.column, self._scoring.steps[: len(steps)] = column, steps
        self._run(state.ADD_STEPS)
