"""Handing blocks of rows to the compiled loop."""

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy.sparse import sparray

from gputree.backends.numba import readiness
from gputree.backends.numba.predict.descent import INFINITE, Walk, walk_rows
from gputree.backends.numba.predict.nodes import LeafValues, leaf_values, packed_nodes
from gputree.backends.numba.runtime.records import Record
from gputree.cells import HostTable, float_type
from gputree.engine.host_table import check_block
from gputree.tree import Tree
from gputree.tree.forest import Forest

# A tree's block of rows fits the first-level cache. A forest's is larger, so that each tree is
# read from memory less often.
TREE_BLOCK_ROWS, FOREST_BLOCK_ROWS = 128, 1024
MIN_LANES = 128  # fewer rows than this go down several trees at once
MAX_SPREAD_CELLS = 1 << 18  # of a block of sparse rows


class CompiledWalker:
    """A tree or forest, packed for dense tables or for sparse ones. Threads may share it."""

    def __init__(self, model: Tree | Forest, is_sparse: bool) -> None:
        readiness.load(readiness.PREDICTION)
        forest = model if isinstance(model, Forest) else Forest([model])
        self._column_of = _columns_for_tested_features(forest) if is_sparse else None
        self._n_columns = 0 if self._column_of is None else int(self._column_of.max()) + 1
        self._nodes, self._n_trees = packed_nodes(forest, self._column_of), len(forest.trees)
        self._leaf_values = LeafValues()
        if isinstance(model, Forest):
            self._leaf_values = leaf_values(forest, self._nodes)
        self._run = walk_rows.compiled_for(Walk(nodes=self._nodes, leaf_values=self._leaf_values))
        # Setting up a walk takes longer than one row does, so those for one row are kept.
        self._spare_walks: dict[bool, list[Walk]] = {False: [], True: []}

    @staticmethod
    def of(model: Tree | Forest, table: HostTable) -> "CompiledWalker":
        is_sparse = not isinstance(table, np.ndarray)
        return model.cache.get(CompiledWalker, model, is_sparse, key=is_sparse)

    def leaves(self, table: HostTable, rows: slice | None = None) -> np.ndarray:
        """Where each row ends in a single tree: at a leaf, or at a test with no branch for it."""
        return self._results(table, rows, adds_values=False).ravel()

    def forest_leaves(self, table: HostTable, rows: slice | None = None) -> np.ndarray:
        """Shaped (rows, trees)."""
        return self._results(table, rows, adds_values=False)

    def sums(self, table: HostTable, rows: slice | None = None) -> np.ndarray:
        """The values of each row's leaves, added in the order of the trees."""
        return self._results(table, rows, adds_values=True)

    def _results(self, table: HostTable, rows: slice | None, adds_values: bool) -> np.ndarray:
        """`rows` are taken here, since SciPy would copy them to make a slice."""
        if not isinstance(table, np.ndarray):
            walk = self._sparse_walk(table, rows or slice(0, table.shape[0]), adds_values)
        elif len(table) == 1 and table.dtype.kind == "f":
            return self._one_row(table, adds_values)
        else:
            walk = self._dense_walk(block := table[rows] if rows else table, adds_values)
            walk.may_have_gaps = check_block(block)
        self._run(walk)
        return walk.sums if adds_values else walk.leaves

    def _one_row(self, row: np.ndarray, adds_values: bool) -> np.ndarray:
        spare = self._spare_walks[adds_values]
        try:
            walk = spare.pop()
        except IndexError:
            walk = self._dense_walk(np.empty(row.shape), adds_values)
            walk.checks_cells = True
        walk.doubles[:] = row
        if self._run(walk) == INFINITE:
            check_block(row)  # for its error
        results = (walk.sums if adds_values else walk.leaves).copy()
        spare.append(walk)
        return results

    def _dense_walk(self, rows: np.ndarray, adds_values: bool) -> Walk:
        walk = self._walk(len(rows), len(rows), adds_values)
        set_cells(walk, rows)
        return walk

    def _sparse_walk(self, table: sparray, rows: slice, adds_values: bool) -> Walk:
        assert self._column_of is not None
        n_rows, n_columns = rows.stop - rows.start, self._n_columns
        walk = self._walk(n_rows, MAX_SPREAD_CELLS // n_columns or 1, adds_values)
        # By column, since most rows are at the same few nodes, and so read the same columns.
        walk.doubles, walk.column_of = np.zeros((n_columns, walk.block_rows)), self._column_of
        walk.row_step, walk.column_step = 1, walk.block_rows
        walk.row_starts = starts = table.indptr[rows.start : rows.stop + 1].astype(np.int64)
        block_sizes = np.diff(starts[:: walk.block_rows], append=starts[-1])
        walk.spread_cells = np.zeros(block_sizes.max() + 1, np.int32)
        features = np.ascontiguousarray(table.indices)
        walk.stored_features, walk.feature_step = features.view(np.int32), features.itemsize // 4
        values = np.ascontiguousarray(table.data, float_type(table.dtype))
        setattr(walk, "stored_singles" if values.dtype == np.float32 else "stored_doubles", values)
        return walk

    def _walk(self, n_rows: int, max_block_rows: int, adds_values: bool) -> Walk:
        """With everything but the table."""
        best_block_rows = TREE_BLOCK_ROWS if self._n_trees == 1 else FOREST_BLOCK_ROWS
        block_rows = min(best_block_rows, max_block_rows, n_rows)
        trees_at_once = min(-(-MIN_LANES // block_rows), self._n_trees)
        n_lanes = block_rows * trees_at_once
        walk = Walk(
            nodes=self._nodes, leaf_values=self._leaf_values, n_rows=n_rows, may_have_gaps=True
        )
        walk.block_rows, walk.trees_at_once = block_rows, trees_at_once
        walk.lane_nodes, walk.lane_starts = np.empty((2, n_lanes), np.int64)
        walk.lane_places, walk.ends = np.empty((2, n_lanes), np.int32)
        if adds_values:
            walk.sums = np.empty((n_rows, self._leaf_values.width))
        else:
            walk.leaves = np.empty((n_rows, self._n_trees), np.int64)
        return walk


def set_cells(record: Record, rows: np.ndarray) -> None:
    """Fill in the fields by which a loop reads a dense table."""
    cells, record.row_step, record.column_step = _flat_cells(rows)
    setattr(record, "singles" if cells.dtype == np.float32 else "doubles", cells)


def _flat_cells(rows: np.ndarray) -> tuple[np.ndarray, int, int]:
    """The memory that the rows lie in, and the steps through it to the next row and column."""
    dtype = float_type(rows.dtype)
    if rows.dtype != dtype or not rows.flags.aligned or min(rows.strides) < 0:
        rows = rows.astype(dtype, order="K")
    row_step, column_step = (stride // rows.itemsize for stride in rows.strides)
    if rows.flags.forc:
        return rows.ravel(order="K"), row_step, column_step
    last = (rows.shape[0] - 1) * row_step + (rows.shape[1] - 1) * column_step
    return as_strided(rows, (last + 1,), (rows.itemsize,)), row_step, column_step


def _columns_for_tested_features(forest: Forest) -> np.ndarray:
    """A column from 1 up for each feature that a test reads. All the others share column 0."""
    is_tested = np.zeros(forest.trees[0].n_features, bool)
    for tree in forest.trees:
        is_tested[tree.feature[tree.feature >= 0]] = True
        if tree.terms is not None:
            is_tested[tree.terms.feature] = True
    return is_tested.cumsum(dtype=np.int32) * is_tested
