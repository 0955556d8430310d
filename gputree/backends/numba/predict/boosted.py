"""What a boosted model predicts for some rows, by whichever compiled loop suits them."""

import numpy as np

from gputree.backends.numba import readiness
from gputree.backends.numba.predict.coded_tests import GROUP_COLUMNS, CodedTests, coded_tests
from gputree.backends.numba.predict.probabilities import Shares, find_shares
from gputree.backends.numba.predict.sifting import Sift, sift_rows
from gputree.backends.numba.predict.walker import CompiledWalker, set_cells
from gputree.backends.numba.runtime.records import aligned_zeros
from gputree.cells import HostTable
from gputree.engine.host_table import check_block
from gputree.engine.losses import outcomes
from gputree.tree.boosted import Boosted
from gputree.tree.decision import predicted_class

VECTOR_ROWS = 64  # what one turn of an unrolled loop takes. Fewer rows than this are walked
MAX_BLOCK_ROWS = 1024


class BoostedPredictor:
    """For one table. Threads may share it."""

    def __init__(
        self, model: Boosted, table: HostTable, loss: int | None, labels: np.ndarray | None
    ) -> None:
        readiness.load(readiness.PREDICTION)
        self._loss, self._labels, self._costs, self._tests = loss, labels, model.costs, None
        if isinstance(table, np.ndarray) and len(table) >= VECTOR_ROWS:
            self._tests = model.cache.get(coded_tests, model)
        self._walker = None if self._tests else CompiledWalker.of(model, table)

    def __call__(self, table: HostTable, rows: slice | None) -> np.ndarray:
        if self._walker:
            scores = self._walker.sums(table, rows)
        else:
            assert self._tests and isinstance(table, np.ndarray)
            scores = _sifted_scores(self._tests, table[rows] if rows else table)
        if self._loss is None:
            return outcomes(scores, None, None)
        n_classes = max(scores.shape[1], 2)
        shares = np.empty((len(scores), n_classes))
        find_shares(Shares(loss=self._loss, n_classes=n_classes, scores=scores, shares=shares))
        if self._labels is None:
            return shares
        return self._labels.take(predicted_class(shares, self._costs))


def _sifted_scores(tests: CodedTests, rows: np.ndarray) -> np.ndarray:
    check_block(rows)
    n_blocks = -(-len(rows) // MAX_BLOCK_ROWS)
    block_rows = -(-len(rows) // (n_blocks * VECTOR_ROWS)) * VECTOR_ROWS
    sift = Sift(tests=tests, n_rows=len(rows), block_rows=block_rows)
    set_cells(sift, rows)
    sift.values, sift.reached = np.empty(block_rows), aligned_zeros((block_rows,), np.int16)
    n_columns = len(tests.features) + (GROUP_COLUMNS - 1) * len(tests.n_levels)
    sift.codes = aligned_zeros((n_columns, block_rows), np.int16)
    # Zeros, since the rows that pad a block are looked up too.
    sift.categories = np.zeros((len(tests.n_levels), block_rows), np.int16)
    sift.scores = np.empty((len(rows), len(tests.start)))
    sift_rows(sift)
    return sift.scores
