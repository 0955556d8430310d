"""Replacing leaves of a tree by subtrees that were grown elsewhere."""

from dataclasses import replace

import numpy as np

from gputree.ranges import offsets
from gputree.tree.base import CategoryRoutes, Tree
from gputree.tree.level_order import level_order
from gputree.tree.targets import Arrays


def grafted(parts: list[Tree], leaves: np.ndarray, roots: np.ndarray) -> tuple[Tree, np.ndarray]:
    """The first part, with the subtree under each of `roots` in place of each of `leaves`.

    Nodes are numbered through all the parts. Also returns that number for each node of the result.
    """
    first = offsets(np.array([part.node_count for part in parts]))
    first_child = np.concatenate(
        [part.first_child + at for part, at in zip(parts, first, strict=True)]
    )
    joined = replace(
        _concatenated(parts),
        targets=_concatenated([part.targets for part in parts]),
        categories=CategoryRoutes.concatenate([part.categories for part in parts], first),
    )
    replacement = np.arange(joined.node_count)
    replacement[leaves] = roots
    order = level_order(joined.n_children, first_child, replacement, root=replacement[0])
    return joined.take(order), order


def _concatenated[Record: Arrays](records: list[Record]) -> Record:
    fields = records[0].__getstate__().items()
    names = [name for name, value in fields if isinstance(value, np.ndarray)]
    joined = {name: np.concatenate([getattr(each, name) for each in records]) for name in names}
    return replace(records[0], **joined)
