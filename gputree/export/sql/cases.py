"""A row's one path down the tree, as CASEs that nest only as deep as any parser allows.

A test's largest branch goes on in the same CASE, after the WHENs of the others. A chain is thus
one flat CASE, and nesting grows at most with the logarithm of the tree's size.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gputree.export.branches import branches
from gputree.export.sql.predicates import Predicates, missing_value
from gputree.tree import Tree

MAX_NESTING = 8  # before version 3.46, SQLite's parser has room for 15, less the query's own


class _Part(NamedTuple):
    """What remains to be written for the rows that reach a node."""

    outcome: int | str  # a test, or the SQL of the result
    guards: tuple[str, ...]  # what sets these rows apart from the others left in their CASE
    nesting: int


def case_expression(
    tree: Tree,
    predicates: Predicates,
    at_node: Callable[[int], str],
    if_shared: Callable[[int], str] = lambda test: "NULL",
) -> str:
    """`at_node` gives the result at a node, and `if_shared` at a test that shares the row."""
    if tree.node_count == 1:
        return at_node(0)
    sizes = subtree_sums(tree, np.ones(tree.node_count)).tolist()
    lines, waiting = ["CASE"], [_Part(0, (), 1)]
    while waiting:
        outcome, guards, nesting = waiting.pop()
        indent, guard = "  " * nesting, " AND ".join(guards)
        if isinstance(outcome, str):
            ending = f"{indent}ELSE {outcome}\n{indent[2:]}END"
            lines.append(f"{indent}WHEN {guard} THEN {outcome}" if guards else ending)
            continue
        if guards and nesting < MAX_NESTING:
            lines.append(f"{indent}WHEN {guard} THEN CASE")
            guards, nesting = (), nesting + 1

        ways = [
            (at_node(node) if node == outcome or tree.is_leaf[node] else node, condition)
            for node, condition in branches(tree, outcome)
        ]
        if tree.shares_missing:
            ways.append((if_shared(outcome), missing_value(tree.feature.item(outcome))))
        # The last way needs no predicate. Among equals, the one for missing values is longest.
        ways.sort(key=lambda way: (isinstance(way[0], int) and sizes[way[0]], way[1].takes_missing))
        waiting.append(_Part(ways.pop()[0], guards, nesting))
        for way, condition in reversed(ways):
            waiting.append(_Part(way, (*guards, predicates.meets(condition)), nesting))
    return "\n".join(lines)


def subtree_sums(tree: Tree, counts: np.ndarray) -> np.ndarray:
    """Each node's count plus those of all the nodes below it."""
    sums = counts.astype(np.intp)
    for start, end in reversed(list(pairwise(tree.level_starts[1:]))):
        np.add.at(sums, tree.parent[start:end], sums[start:end].copy())
    return sums
