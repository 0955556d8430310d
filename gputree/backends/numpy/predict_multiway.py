"""C4.5's probabilities: a row with a missing value goes down every branch, by its share."""

import numpy as np

from gputree.backends.numpy.walker import Block, Walker
from gputree.engine.protocols.multiway import BLEND_STEPS, with_ties_made_equal
from gputree.ranges import group_ranges, places
from gputree.tree.multiway import MultiwayTree

SHARES_AT_ONCE = 1 << 17


def blended_probabilities(tree: MultiwayTree, rows: np.ndarray, node: np.ndarray) -> np.ndarray:
    """`node` is where each row stops, if no missing value is shared."""
    value = tree.targets.value
    blended, stopped = value.take(node, axis=0), tree.n_children.take(node).nonzero()[0]
    if not len(stopped):
        return blended
    walker, block = Walker.of(tree, rows), Block.of(rows)

    def is_shared(row_start: np.ndarray, node: np.ndarray) -> np.ndarray:
        """Whether a missing value is what stopped each row at its node."""
        return ~tree.is_leaf.take(node) & np.isnan(block.read(row_start, walker.feature.take(node)))

    shared = stopped.compress(is_shared(block.row_start.take(stopped), node.take(stopped)))
    row_start = block.row_start.take(shared)
    sums = np.zeros((value.shape[1], len(shared)), np.int64)  # integers, so order cannot matter

    # Depth first, so that rows with many gaps do not all spread over the tree at once.
    waiting: list[tuple[np.ndarray, ...]]
    waiting = [(np.arange(len(shared)), node.take(shared), np.ones(len(shared)))]
    while waiting:
        slot, node, weight = waiting.pop()
        n_children = tree.n_children.take(node).astype(np.intp)
        parts = group_ranges(n_children, SHARES_AT_ONCE)
        if len(parts) != 1:
            waiting += [(slot[part], node[part], weight[part]) for part in parts]
            continue
        child = tree.first_child.take(node).repeat(n_children) + places(n_children)
        slot, weight = slot.repeat(n_children), weight.repeat(n_children) * tree.share.take(child)
        node = walker.walk(block, starts := row_start.take(slot), child, tree.max_depth)
        goes_on = is_shared(starts, node)
        again, ended = np.flatnonzero(goes_on), np.flatnonzero(~goes_on)
        waiting.append((slot.take(again), node.take(again), weight.take(again)))
        slot, node, weight = slot.take(ended), node.take(ended), weight.take(ended)
        for own_sums, own in zip(sums, value.take(node, axis=0).T, strict=True):
            np.add.at(own_sums, slot, np.rint(own * weight * BLEND_STEPS).astype(np.int64))
    blended[shared] = with_ties_made_equal(sums.T / BLEND_STEPS)
    return blended
