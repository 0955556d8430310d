"""Send rows down splits of any number of branches, sharing those whose cell is missing."""

from dataclasses import replace

import numpy as np

from gputree.backends.numpy.category_lookup import CategoryLookup
from gputree.backends.numpy.state import Level, Training
from gputree.backends.numpy.summarise import NewNodes
from gputree.engine.protocols.multiway import ChildPlan
from gputree.ranges import group_ranges, offsets, places

IS_SHARED = 1 << 31  # a flag in the sort key, which is the child, this bit, and then the row


def descend(level: Level, plan: ChildPlan) -> tuple[Training, NewNodes]:
    training, n_new = level.training, len(plan.n_rows)
    count = level.nodes.count[plan.node]
    is_unordered = training.features.n_levels[plan.feature] > 0
    if is_unordered.any():
        categories = CategoryLookup(plan.routes, np.zeros(len(level.start), np.int8))

    def divide(splits: slice) -> np.ndarray:
        rows = level.rows_of(plan.node[splits])
        split = np.arange(splits.start, splits.stop).repeat(count[splits])
        values = training.table.cells(training.table_rows(rows), plan.feature.take(split))
        child = (values > plan.pivot.take(split)).astype(np.intp)
        if is_unordered[splits].any():
            at = np.flatnonzero(is_unordered.take(split))
            child[at] = categories.children(plan.node.take(split.take(at)), values.take(at))
        keys = (child + plan.first_child.take(split)) << 32 | rows
        if plan.share is not None:
            is_missing = np.isnan(values)
            copies = _copies(plan, split.compress(is_missing), rows.compress(is_missing))
            keys = np.concatenate([keys.compress(~is_missing), copies])
        keys.sort()
        return keys[slice(*keys.searchsorted([0, n_new << 32]))]

    groups = group_ranges(count, training.tuning.block_cells // 4)
    keys = np.concatenate(training.threads.map(divide, groups))
    rows = keys & IS_SHARED - 1
    if plan.share is not None:
        assert training.weights is not None
        share = np.where(keys & IS_SHARED, plan.share.repeat(plan.n_rows), 1)
        training = replace(
            training,
            origins=training.table_rows(rows),
            targets=training.targets.take(rows, axis=1),
            weights=training.weights.take(rows) * share,
        )
        rows = np.arange(len(rows))
    path = np.zeros(n_new, np.uint64)  # nothing is drawn at random
    return training, NewNodes(rows, offsets(plan.n_rows), plan.n_rows, plan.parent, path)


def _copies(plan: ChildPlan, split: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return sort keys that send each of these rows to every child of its split."""
    first = np.maximum(plan.first_child, 0).take(split)
    end = np.minimum(plan.first_child + plan.n_children, len(plan.n_rows)).take(split)
    return (first << 32 | IS_SHARED | rows).repeat(end - first) + (places(end - first) << 32)
