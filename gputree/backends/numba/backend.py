"""The compiled backend. Whatever it does not override runs on the NumPy code."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import numpy as np

from gputree.backends.numba import readiness
from gputree.backends.numba.cart.compiled_trees import CompiledTrees
from gputree.backends.numba.cart.kinds import Kind, kind_of
from gputree.backends.numba.hoeffding.stream_cuts import stream_cuts
from gputree.backends.numba.hoeffding.stream_histogram import stream_histogram
from gputree.backends.numba.predict.forest import average, forest_leaves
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
from gputree.tree.decision import predicted_class
from gputree.tree.forest import Forest


class NumbaBackend(NumpyBackend):
    name = "numba"

    def forest_leaves(self, forest: Forest, table: HostTable) -> np.ndarray:
        if not can_pack(forest):
            return super().forest_leaves(forest, table)
        with self._threads_for(table, len(forest.trees)) as pool:
            return forest_leaves(forest, table, pool)

    def average(self, forest: Forest, table: HostTable, labels: np.ndarray | None) -> np.ndarray:
        if not can_pack(forest):
            return super().average(forest, table, labels)
        with self._threads_for(table, len(forest.trees)) as pool:
            means = average(forest, table, pool)
        return means if labels is None else labels.take(predicted_class(means))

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
        readiness.load(readiness.growing(kind))
        with threads(self._n_jobs) as pool:
            yield CompiledTrees(problem, kind, pool, self)
