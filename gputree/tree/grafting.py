"""Putting a binary tree together from parts that were grown separately."""

from dataclasses import replace
from typing import Any

import numpy as np

from gputree.ranges import offsets
from gputree.tree.base import CategoryRoutes, Tree


def grafted(parts: list[Tree], leaves: np.ndarray, scions: np.ndarray) -> tuple[Tree, np.ndarray]:
    """The first part, with the subtree at each scion in place of each of these leaves.

    Nodes are numbered through all the parts. Also returns that number for each node of the result.
    """
    first = offsets(np.array([part.node_count for part in parts]))
    first_child = np.concatenate(
        [part.first_child + own for part, own in zip(parts, first, strict=True)]
    )
    is_test = np.concatenate([~part.is_leaf for part in parts])
    stand_in = np.arange(len(is_test))
    stand_in[leaves] = scions
    levels = [stand_in[:1]]
    while len(tests := levels[-1].compress(is_test.take(levels[-1]))):
        levels.append(stand_in.take(first_child.take(tests)[:, None] + (0, 1)).ravel())
    source = np.concatenate(levels)

    def gathered(records: list[Any]) -> Any:
        arrays = [
            name
            for name, value in records[0].__getstate__().items()
            if isinstance(value, np.ndarray)
        ]
        joined = {
            name: np.concatenate([getattr(each, name) for each in records]) for name in arrays
        }
        return replace(
            records[0], **{name: own.take(source, axis=0) for name, own in joined.items()}
        )

    number = np.full(len(is_test), -1)
    number[source] = np.arange(len(source))
    routes = [
        part.categories.renumbered(number[own:]) for part, own in zip(parts, first, strict=True)
    ]
    targets = gathered([part.targets for part in parts])
    return replace(gathered(parts), targets=targets, categories=CategoryRoutes.join(routes)), source
