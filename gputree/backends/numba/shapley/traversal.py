"""The compiled loop that finds SHAP values: one visit to each node, for a block of rows at once.

Suppose that each feature is known with probability t. A known feature follows the row, and an
unknown one takes every branch by its share. The chance of reaching a leaf is then a product with
one factor for each distinct feature on its path,

    factor(t) = (1 - t) * share + t * follows,

where `share` multiplies the shares of the path's branches on that feature, and `follows` is 1 if
the row takes them all, or else 0. A Shapley value is the integral over t from 0 to 1 of the gain
from knowing the feature. For one leaf, that gain is

    value * reach(t) * slope(t),  with  slope(t) = (follows - share) / factor(t).

This is a polynomial, so Gauss-Legendre quadrature with half as many points as the path has
features is exact. Reaches are multiplied on the way down and values times reaches added on the way
up, so a node costs one step for each point. Where a feature recurs, the lower branch replaces the
upper one's factor and slope. No factor exceeds 1 or is negative, which keeps deep trees accurate.
"""

from gputree.backends.numba.predict.descent import next_node, tested_column
from gputree.backends.numba.predict.nodes import PackedNodes
from gputree.backends.numba.runtime.compiling import Entry, inlined, loop
from gputree.backends.numba.runtime.records import Doubles, Ints, Longs, Record
from gputree.engine.elementwise import where

# How a row stands to the path's branches on one feature, as of the lowest of them.
STRAYED_EARLIER, STRAYS_HERE, FOLLOWS = 0, 1, 2


class Game(Record):
    """A model, as the sum of what its trees pay at the nodes where rows end."""

    nodes: PackedNodes
    shares_missing: bool  # as C4.5 does, which treats a missing value as an unknown one
    width: int  # the number of outputs
    n_children: Ints  # per node
    shares: Doubles  # per node

    # What each node pays, as SciPy's CSR format would have it. A multiway test pays rows that stop.
    payout_starts: Longs
    payout_outputs: Ints
    payouts: Doubles

    # Each tree has a range of the quadrature's points and weights.
    first_points: Longs
    n_points: Longs
    points: Doubles
    weights: Doubles


class Traversal(Record):
    """Some rows and trees, and a thread's memory for the path from a root to the current node."""

    game: Game
    first_tree: int
    end_tree: int
    n_rows: int
    cells: Doubles  # (features, rows)
    values: Doubles  # (features, outputs, rows), which the loop adds to

    # The tree and the block of rows in hand.
    first_point: int
    n_points: int
    first_row: int
    n_block_rows: int
    max_block_rows: int

    # An entry for each depth describes the branch into the path's node there.
    path: Longs
    n_branches_done: Longs  # of the node itself
    features: Longs
    feature_shares: Doubles  # the product of the shares on this feature so far
    earlier: Longs  # the depth of the last branch above on the same feature, or 0
    latest: Longs  # per feature: the depth of its lowest branch on the path, or 0

    next_nodes: Longs  # (depths, block rows): where the node's test sends each row
    standings: Longs  # (depths, block rows)
    reaches: Doubles  # (depths, points, block rows)
    totals: Doubles  # (depths, outputs, points, block rows): payouts below, times their reaches
    has_total: Longs  # (depths, outputs); most subtrees pay nothing to most classes


@Entry
def add_shap_values(work: Traversal) -> int:
    game = work.game
    for tree in range(work.first_tree, work.end_tree):
        work.first_point, work.n_points = game.first_points[tree], game.n_points[tree]
        work.first_row = 0
        while work.first_row < work.n_rows:
            work.n_block_rows = min(work.max_block_rows, work.n_rows - work.first_row)
            _traverse(work, game.nodes.roots[tree])
            work.first_row += work.n_block_rows
    return 0


@loop
def _traverse(work: Traversal, root: int) -> None:
    game, depth = work.game, 0
    if not game.n_children[root]:
        return
    work.feature_shares[0] = 1.0
    for row in range(work.n_block_rows):
        work.standings[row] = FOLLOWS
    for at in range(work.n_points * work.max_block_rows):
        work.reaches[at] = 1.0
    _open_test(work, 0, root)
    while depth >= 0:
        test, branch = work.path[depth], work.n_branches_done[depth]
        work.n_branches_done[depth] += 1
        if branch < game.n_children[test]:
            child = (game.nodes.words[2 * test + 1] >> 32) + branch
            if game.n_children[child]:
                depth += 1
                _take_branch(work, depth, child, game.shares[child])
                work.latest[work.features[depth]] = depth
                _open_test(work, depth, child)
            else:
                _pay(work, depth + 1, child, game.shares[child])
            continue
        _pay(work, depth + 1, test, 0.0)  # stopping is a branch that no training row took
        if depth:
            work.latest[work.features[depth]] = work.earlier[depth]
            for output in range(game.width):
                if work.has_total[depth * game.width + output]:
                    _credit(work, depth, output, _totals(work, depth, output), 1.0)
        depth -= 1


@inlined
def _totals(work: Traversal, depth: int, output: int) -> Doubles:
    return work.totals[(depth * work.game.width + output) * work.n_points * work.max_block_rows :]


@inlined
def _reaches(work: Traversal, depth: int) -> Doubles:
    return work.reaches[depth * work.n_points * work.max_block_rows :]


@inlined
def _factor(t: float, share: float) -> float:
    """For a row that follows the path."""
    return (1 - t) * share + t


@loop
def _open_test(work: Traversal, depth: int, test: int) -> None:
    nodes, width, step = work.game.nodes, work.game.width, work.n_rows
    work.path[depth], work.n_branches_done[depth] = test, 0
    work.features[depth + 1] = tested_column(nodes.words[2 * test + 1])
    for output in range(width):
        work.has_total[depth * width + output] = 0
    cells, next_nodes = work.cells[work.first_row :], work.next_nodes[depth * work.max_block_rows :]
    for row in range(work.n_block_rows):
        next_nodes[row] = next_node(nodes, test, cells[row:], step)


@loop
def _take_branch(work: Traversal, depth: int, node: int, share: float) -> None:
    """Find the standings and reaches at this depth, for the branch that leads to the node."""
    n_rows, step, feature = work.n_block_rows, work.max_block_rows, work.features[depth]
    work.earlier[depth] = earlier = work.latest[feature]
    old_share = work.feature_shares[earlier]
    work.feature_shares[depth] = new_share = old_share * share

    standings, before = work.standings[depth * step :], work.standings[earlier * step :]
    next_nodes = work.next_nodes[(depth - 1) * step :]
    for row in range(n_rows):
        here = where(next_nodes[row] == node, FOLLOWS, STRAYS_HERE)
        standings[row] = where(before[row] == FOLLOWS, here, STRAYED_EARLIER)
    if work.game.shares_missing:  # like a row that has strayed, it gains nothing from the feature
        cells = work.cells[feature * work.n_rows + work.first_row :]
        for row in range(n_rows):
            standings[row] = where(cells[row] == cells[row], standings[row], STRAYED_EARLIER)

    for point in range(work.n_points):
        t = work.game.points[work.first_point + point]
        if_follows = _factor(t, new_share) / _factor(t, old_share)
        if_strays = (1 - t) * new_share / _factor(t, old_share)
        above = _reaches(work, depth - 1)[point * step :]
        reaches = _reaches(work, depth)[point * step :]
        for row in range(n_rows):
            reaches[row] = above[row] * _by_standing(standings[row], if_follows, if_strays, share)


@inlined
def _by_standing(standing: int, follows: float, strays: float, strayed_earlier: float) -> float:
    return where(
        standing == FOLLOWS, follows, where(standing == STRAYS_HERE, strays, strayed_earlier)
    )


@loop
def _pay(work: Traversal, depth: int, node: int, share: float) -> None:
    """Credit the payouts of a node at which rows end."""
    game = work.game
    start, end = game.payout_starts[node], game.payout_starts[node + 1]
    if start < end:
        _take_branch(work, depth, node, share)
    for at in range(start, end):
        _credit(work, depth, game.payout_outputs[at], _reaches(work, depth), game.payouts[at])


@loop
def _credit(work: Traversal, depth: int, output: int, totals: Doubles, scale: float) -> None:
    """Give a branch's feature its part of `totals * scale`, and add those to the parent's."""
    game, n_rows, step = work.game, work.n_block_rows, work.max_block_rows
    new_share, old_share = work.feature_shares[depth], work.feature_shares[work.earlier[depth]]
    standings = work.standings[depth * step :]
    values = work.values[(work.features[depth] * game.width + output) * work.n_rows :]
    values = values[work.first_row :]
    adds_to_parent = work.has_total[(depth - 1) * game.width + output] != 0
    work.has_total[(depth - 1) * game.width + output] = 1
    for point in range(work.n_points):
        t, weight = game.points[work.first_point + point], game.weights[work.first_point + point]
        old_slope = (1 - old_share) / _factor(t, old_share)
        if_follows = weight * ((1 - new_share) / _factor(t, new_share) - old_slope)
        if_strays = weight * (-1 / (1 - t) - old_slope)
        own, above = totals[point * step :], _totals(work, depth - 1, output)[point * step :]
        for row in range(n_rows):
            total = own[row] * scale
            values[row] += total * _by_standing(standings[row], if_follows, if_strays, 0.0)
            above[row] = where(adds_to_parent, above[row], 0.0) + total
