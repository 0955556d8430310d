"""Sharing the rows among threads, in pieces of work short enough for Ctrl-C."""

from concurrent.futures import CancelledError

import numpy as np

from gputree.backends.numba import readiness
from gputree.backends.numba.shapley.game import PackedGame
from gputree.backends.numba.shapley.traversal import Game, Traversal, add_shap_values
from gputree.cells import HostTable
from gputree.engine.host_table import check_block
from gputree.ranges import group_ranges, slices
from gputree.threads import threads
from gputree.tree import Tree
from gputree.tree.forest import Forest

BLOCK_ROWS = 64  # fill vector instructions, while the lowest nodes of a path stay in cache
MAX_TASK_ROWS = 1024
MAX_TASK_VALUES = 1 << 22  # of the results, and of a path's memory
MAX_CALL_STEPS = 1 << 27  # about a tenth of a second, unless one tree takes longer
MIN_SHARED_STEPS = 1 << 18  # fewer take less time than starting a thread does


def shap_values(
    model: Tree | Forest, table: HostTable, n_jobs: int
) -> tuple[np.ndarray, np.ndarray]:
    readiness.load(readiness.SHAP_VALUES)
    packed = model.cache.get(PackedGame, model)
    game, (n_rows, n_features) = packed.game, table.shape
    values = np.empty((n_rows, n_features, len(packed.base)))

    with threads(n_jobs if packed.steps.sum() * n_rows >= MIN_SHARED_STEPS else 1) as pool:

        def fill(rows: slice) -> None:
            block = table[rows] if isinstance(table, np.ndarray) else table[rows].toarray()
            check_block(block)
            work = _traversal(game, block)
            for trees in group_ranges(packed.steps, MAX_CALL_STEPS // len(block)):
                if pool.abandoned.is_set():
                    raise CancelledError
                work.first_tree, work.end_tree = trees.start, trees.stop
                add_shap_values(work)
            values[rows, :, -game.width :] = work.values.transpose(2, 0, 1)
            if packed.is_mirrored:
                values[rows, :, 0] = 0.0 - values[rows, :, 1]

        most = min(
            MAX_TASK_ROWS,
            max(MAX_CALL_STEPS // int(packed.steps.max()), BLOCK_ROWS),
            max(MAX_TASK_VALUES // (n_features * game.width), 1),
        )
        n_tasks = -(-n_rows // (most * pool.count)) * pool.count
        task_rows = -(-n_rows // n_tasks)
        if task_rows > BLOCK_ROWS:
            task_rows += -task_rows % BLOCK_ROWS
        pool.map(fill, slices(n_rows, task_rows))
    return values, packed.base.copy()


def _traversal(game: Game, rows: np.ndarray) -> Traversal:
    (n_rows, n_features), n_points = rows.shape, int(game.n_points.max())
    n_depths = game.nodes.max_depth + 1
    block_rows = min(BLOCK_ROWS, n_rows, MAX_TASK_VALUES // (n_depths * n_points * game.width) or 1)
    work = Traversal(game=game, n_rows=n_rows, max_block_rows=block_rows)
    work.cells = np.ascontiguousarray(rows.T, np.float64)
    work.values = np.zeros((n_features, game.width, n_rows))
    work.path, work.n_branches_done, work.features, work.earlier = np.zeros((4, n_depths), np.int64)
    work.feature_shares, work.latest = np.empty(n_depths), np.zeros(n_features, np.int64)
    work.next_nodes, work.standings = np.empty((2, n_depths, block_rows), np.int64)
    work.reaches = np.empty((n_depths, n_points, block_rows))
    work.totals = np.empty((n_depths, game.width, n_points, block_rows))
    work.has_total = np.empty((n_depths, game.width), np.int64)
    return work
