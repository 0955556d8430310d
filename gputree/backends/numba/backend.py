"""The compiled backend. Whatever it does not override runs on the NumPy code."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import numpy as np

from gputree.backends.numba import readiness
from gputree.backends.numba.boosting.boosted_trees import BoostedTrees
from gputree.backends.numba.cart.compiled_trees import CompiledTrees
from gputree.backends.numba.cart.kinds import Kind, kind_of, suits_boosted_trees
from gputree.backends.numba.hoeffding.stream_cuts import stream_cuts
from gputree.backends.numba.hoeffding.stream_histogram import stream_histogram
from gputree.backends.numba.predict.blocks import in_blocks
from gputree.backends.numba.predict.boosted import BoostedPredictor
from gputree.backends.numba.predict.nodes import can_pack
from gputree.backends.numba.predict.walker import CompiledWalker
from gputree.backends.numpy.backend import NumpyBackend
from gputree.backends.numpy.predict import FindLeaves
from gputree.cells import HostTable
from gputree.engine.problem import Problem
from gputree.engine.protocols.backend import WholeTrees
from gputree.engine.protocols.hoeffding import Additions, BinCuts, DueLeaves, RoutedRows
from gputree.threads import threads
from gputree.tree import Tree
from gputree.tree.boosted import Boosted
from gputree.tree.decision import predicted_class
from gputree.tree.forest import Forest


class NumbaBackend(NumpyBackend):
    name = "numba"

    def predict(self, tree: Tree, table: HostTable, outputs: np.ndarray | None) -> np.ndarray:
        leaves = CompiledWalker.of(tree, table).leaves
        if outputs is None:
            return in_blocks(leaves, table, 1, self._n_jobs)
        return in_blocks(lambda *rows: outputs.take(leaves(*rows), axis=0), table, 1, self._n_jobs)

    def forest_leaves(self, forest: Forest, table: HostTable) -> np.ndarray:
        if not can_pack(forest):
            return super().forest_leaves(forest, table)
        leaves = CompiledWalker.of(forest, table).forest_leaves
        return in_blocks(leaves, table, len(forest.trees), self._n_jobs)

    def average(self, forest: Forest, table: HostTable, labels: np.ndarray | None) -> np.ndarray:
        if not can_pack(forest):
            return super().average(forest, table, labels)
        walker, n_trees = CompiledWalker.of(forest, table), len(forest.trees)

        def predictions(table: HostTable, rows: slice | None) -> np.ndarray:
            means = walker.sums(table, rows)
            means /= n_trees
            if labels is not None:
                return labels.take(predicted_class(means, forest.costs))
            return means[:, 0] if forest.is_scalar else means

        return in_blocks(predictions, table, n_trees, self._n_jobs)

    def boost(
        self, model: Boosted, table: HostTable, loss: int | None, labels: np.ndarray | None
    ) -> np.ndarray:
        if not can_pack(model):
            return super().boost(model, table, loss, labels)
        predictions = BoostedPredictor(model, table, loss, labels)
        return in_blocks(predictions, table, len(model.trees), self._n_jobs)

    def stream_histogram(self, rows: RoutedRows) -> Additions:
        readiness.load(readiness.STREAMS)
        return stream_histogram(rows)

    def stream_cuts(self, leaves: DueLeaves) -> BinCuts:
        return stream_cuts(leaves)

    def _leaf_finder(self, tree: Tree, table: HostTable) -> FindLeaves:
        return CompiledWalker.of(tree, table).leaves

    def whole_trees(self, problem: Problem) -> AbstractContextManager[WholeTrees] | None:
        kind = kind_of(problem)
        return kind and self._compiled_trees(problem, kind)

    @contextmanager
    def _compiled_trees(self, problem: Problem, kind: Kind) -> Iterator[WholeTrees]:
        readiness.load(readiness.for_problem(problem, kind))
        with threads(self._n_jobs) as pool:
            if not suits_boosted_trees(problem):
                yield CompiledTrees(problem, kind, pool, self)
                return
            trees = BoostedTrees(problem, pool, self)
            try:
                yield trees
            finally:
                trees.crew.stop()
