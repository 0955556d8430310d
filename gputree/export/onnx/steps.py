"""Any tree as a table of two-way steps, for the loop in `walk` to follow."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gputree.export.branches import Branch, branches
from gputree.tree import Tree

NO_STEP = 0  # the root's test is step 0, and nothing leads back to it


class Step(NamedTuple):
    """It leads to another step, or to `~node` where the row ends at that node."""

    feature: int
    threshold: float
    up_to: int
    above: int
    missing: int
    missing_share: float = 1.0  # of the row's weight, which goes on to `missing`
    missing_also: int = NO_STEP  # a step that shares the row with the next branch


@dataclass
class Steps:
    rows: list[Step] = field(default_factory=list)
    # (step, category, where it leads); any other category follows the step's `up_to`
    by_category: list[tuple[int, int, int]] = field(default_factory=list)


def steps_of(tree: Tree) -> Steps:
    """Tests come first, in order, and then the further steps of those that need several."""
    tests = np.flatnonzero(~tree.is_leaf).tolist()
    entry = ~np.arange(tree.node_count)
    entry[tests] = np.arange(len(tests))
    steps, further = Steps(), list[Step]()
    for number, test in enumerate(tests):
        ways = [
            Branch(~test if node == test else entry.item(node), condition)
            for node, condition in branches(tree, test)
        ]
        next_free = len(tests) + len(further)
        chain = _chain(tree, test, ways, next_free)
        steps.rows.append(chain[0])
        further += chain[1:]
        steps.by_category += [
            (number, category, goal)
            for goal, condition in ways
            if not condition.excludes
            for category in condition.categories or ()
        ]
    steps.rows += further
    return steps


def _chain(tree: Tree, test: int, ways: list[Branch], next_free: int) -> list[Step]:
    """A step for each threshold, or for each child if missing values are shared among them."""
    feature, first = tree.feature.item(test), tree.first_child.item(test)
    # Of the branches that list their categories, none takes the values that get this far.
    unlisted = [
        (condition.up_to.threshold if condition.up_to else np.inf, goal)
        for goal, condition in ways
        if condition.takes_known and (condition.excludes or condition.categories is None)
    ]
    missing = [(goal, 1.0) for goal, condition in ways if condition.takes_missing]
    if tree.shares_missing:
        shares = tree.share[first : first + tree.n_children.item(test)].tolist()
        missing = [(way.node, share) for way, share in zip(ways, shares, strict=False)]

    chain = []
    for at in range(max(len(unlisted) - 1, len(missing))):
        threshold, goal = unlisted[min(at, len(unlisted) - 1)]
        above = next_free + at if at + 2 < len(unlisted) else unlisted[-1][1]
        also = next_free + at if at + 1 < len(missing) else NO_STEP
        chain.append(
            Step(feature, threshold, goal, above, *missing[min(at, len(missing) - 1)], also)
        )
    return chain
