"""The compiled grower, bound to the `WholeTrees` protocol."""

from collections import deque
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np

from gputree import tuning
from gputree.backends.numba.cart.bootstrap import count_draws
from gputree.backends.numba.cart.grower import Grower, Start, n_row_histograms, n_words
from gputree.backends.numba.cart.kinds import Kind
from gputree.backends.numba.cart.trees import Growing
from gputree.backends.numba.encode import encode, encode_sparse
from gputree.backends.numpy.boosting.scores import NumpyScores, Walk
from gputree.engine.draws import Sampling
from gputree.engine.problem import Problem
from gputree.engine.protocols.backend import Backend
from gputree.engine.protocols.boosting import ScoredRows, Scores
from gputree.engine.protocols.cart import WholeTree
from gputree.engine.protocols.core import N_BINS, Roots
from gputree.engine.protocols.shards import SubtreeRoots
from gputree.ranges import offsets
from gputree.threads import Threads
from gputree.tree import Tree

MAX_ROW_HISTOGRAM_WORDS = 24  # with more classes, dropping those that a node lacks pays better


class CompiledTrees:
    def __init__(self, problem: Problem, kind: Kind, threads: Threads, backend: Backend) -> None:
        self._problem, self._kind, self._threads, self._backend = problem, kind, threads, backend
        self.tuning = replace(tuning.current(tuning.NUMBA), forest_threads=threads.count)
        features = problem.features
        if kind.is_sparse:
            columns = encode_sparse(problem.table)
        else:
            for_many = problem.criterion.whole_weights or features.are_drawn or features.random_cuts
            for_many = for_many or problem.n_scores > 0
            settings = self.tuning, threads, for_many, self._wants_row_histograms()
            columns = encode(problem.table, features.n_levels, *settings)
        self._columns = columns
        targets = np.ascontiguousarray(problem.targets, np.uint16 if kind.has_classes else None)
        self._new_grower = partial(Grower, problem, kind, columns, targets, self.tuning)
        self._idle = deque[Grower]()

    def _wants_row_histograms(self) -> bool:
        problem, sizes, width = self._problem, self.tuning, n_words(self._problem.criterion)
        (n_rows, n_features), features = problem.table.shape, problem.features
        n_bytes = n_row_histograms(n_rows, sizes) * n_features * N_BINS * width * 8
        return (
            not (features.are_drawn or features.random_cuts)
            and n_rows > 8 * sizes.subtract_rows
            and width <= MAX_ROW_HISTOGRAM_WORDS
            and n_bytes * self._threads.count <= sizes.memory_budget
        )

    def _growing(
        self,
        weights: np.ndarray | None,
        included: np.ndarray | None,
        on_rows_done: Callable[[int], None],
    ) -> Growing:
        if (weights := self._problem.weights if weights is None else weights) is not None:
            weights = np.ascontiguousarray(weights, np.int32 if self._kind.counts_rows else float)
        shared = self._problem, self.tuning, self._threads, self._new_grower, self._idle
        return Growing(*shared, weights, included, on_rows_done)

    def grow_whole(self, roots: Roots, on_rows_done: Callable[[int], None]) -> list[WholeTree]:
        weights = None if roots.weights is None else np.asarray(roots.weights)
        growing = self._growing(weights, roots.included, on_rows_done)
        growing.targets = roots.targets
        n_cells = self._problem.table.shape[0] * self._problem.features.n_drawn
        is_large = len(roots.seeds) == 1 and n_cells >= self.tuning.block_cells
        if is_large and self._threads.count > 1:
            return growing.on_all_threads(Start(roots.seeds))
        return growing.on_one_thread(Start(roots.seeds))

    def grow_subtrees(
        self, roots: SubtreeRoots, weights: np.ndarray | None, on_rows_done: Callable[[int], None]
    ) -> WholeTree:
        growing, grid = self._growing(weights, None, on_rows_done), roots.grid
        growing.rows = np.arange(self._problem.table.shape[0], dtype=np.int32)
        growing.root, rows = roots.root, (offsets(roots.n_rows), roots.n_rows)
        inherited = grid.weight_shift, grid.target_shift.T, grid.centre.T
        start = Start(roots.path, *rows, 0, np.inf, True, *inherited)
        return growing.on_one_thread(start, together=True)[0]

    def bootstrap(self, sampling: Sampling, seeds: np.ndarray) -> np.ndarray:
        return count_draws(sampling, seeds)

    def leaves(self, tree: Tree, rows: np.ndarray) -> np.ndarray:
        return self._backend.predict(tree, self._problem.table[rows], None)

    def scores(self, rows: ScoredRows) -> Scores:
        return NumpyScores(rows, self._walk_in(rows), walks_bag=True)

    def _walk_in(self, rows: ScoredRows) -> Walk:
        table = self._problem.table if rows.table is None else rows.table
        last_rows: np.ndarray | slice | None = None
        copied = None

        def walk(tree: Tree, own: np.ndarray | slice) -> np.ndarray:
            """Rows that come a second time are held out, and worth a table of their own."""
            nonlocal last_rows, copied
            if own is not last_rows:
                last_rows, copied = own, None
                return self._backend.predict(tree, table, None)[own]
            copied = table[own] if copied is None else copied
            return self._backend.predict(tree, copied, None)

        return walk

    def map[Item, Result](
        self, work: Callable[[Self, Item], Result], items: Sequence[Item], trees_per_item: int = 1
    ) -> list[Result]:
        """A thread for each job scales better than all threads on one job after another."""
        if len(items) < 2:
            return [work(self, item) for item in items]
        alone = copy(self)
        alone._threads = self._threads.within_a_task()
        return self._threads.map(partial(work, alone), items)
