"""What the leader works out about a new node: its grid, its statistics and its bounds."""

import numpy as np

from gputree.backends.numba.boosting.nodes import count_of, load_node
from gputree.backends.numba.boosting.state import (
    FRACTIONS,
    HEAVIEST,
    HIGHEST,
    LOWEST,
    N_EXTREMES,
    N_STATISTICS,
    NO_HISTOGRAM,
    NODE_WORDS,
    REPORT_WORDS,
    Member,
    Team,
)
from gputree.backends.numba.cart.summarise import summarise
from gputree.backends.numba.runtime.compiling import inlined, loop
from gputree.engine import formulas
from gputree.engine.elementwise import larger, smaller
from gputree.tree import NO_CHILD


@loop
def begin_node(team: Team, node: int, side: int) -> None:
    """From the extremes that the shards have reported for this side."""
    nodes, lowest, highest, heaviest = team.nodes, np.inf, -np.inf, 0.0
    for part in range(team.n_parts):
        found = team.real_reports[part * REPORT_WORDS + side * N_EXTREMES :]
        lowest, highest = smaller(lowest, found[LOWEST]), larger(highest, found[HIGHEST])
        heaviest = larger(heaviest, found[HEAVIEST])
    extremes = nodes.extremes[node * N_EXTREMES :]
    extremes[LOWEST], extremes[HIGHEST], extremes[HEAVIEST] = lowest, highest, heaviest
    nodes.first_child[node], nodes.histogram[node] = NO_CHILD, NO_HISTOGRAM


@loop
def set_grid(team: Team, node: int, parent: int) -> bool:
    """As `choose_grid` in cart/summarise.py. A root is given as its own parent."""
    nodes, extremes = team.nodes, team.nodes.extremes[node * N_EXTREMES :]
    centre = formulas.grid_centre(extremes[LOWEST], extremes[HIGHEST])
    target_shift = formulas.grid_target_shift(extremes[LOWEST], extremes[HIGHEST], centre)
    weight_shift = formulas.grid_weight_shift(count_of(team, node), 1, extremes[HEAVIEST])
    finer = target_shift - nodes.target_shift[parent] + weight_shift - nodes.weight_shift[parent]
    if node != parent and finer < formulas.REGRID_BITS:
        copy_grid(team, node, parent)
        return True
    nodes.centre[node], nodes.target_shift[node] = centre, target_shift
    nodes.weight_shift[node] = weight_shift
    return False


@inlined
def copy_grid(team: Team, node: int, parent: int) -> None:
    nodes = team.nodes
    nodes.centre[node], nodes.target_shift[node] = nodes.centre[parent], nodes.target_shift[parent]
    nodes.weight_shift[node] = nodes.weight_shift[parent]


@loop
def describe(member: Member, node: int) -> None:
    """Record the node's statistics."""
    growth, nodes = member.growth, member.team.nodes
    load_node(member, node)
    growth.extremes[0] = nodes.extremes[node * N_EXTREMES + LOWEST]
    growth.extremes[1] = nodes.extremes[node * N_EXTREMES + HIGHEST]
    growth.fractions = nodes.sums[node * NODE_WORDS + FRACTIONS]
    summarise(growth, 0)
    nodes.score_scale[node] = growth.score_scale
    for at in range(N_STATISTICS):
        nodes.statistics[node * N_STATISTICS + at] = growth.nodes.statistics[at]


@inlined
def constrain(team: Team, parent: int, direction: int) -> None:
    """Bound and clip the children's means. Twin: algorithms/cart/constraints.py."""
    nodes, left = team.nodes, team.nodes.first_child[parent]
    means, lower, upper = (
        nodes.statistics[left * N_STATISTICS + 1 :],
        nodes.lower[parent],
        nodes.upper[parent],
    )
    middle = _clipped(means[0], lower, upper) / 2 + _clipped(means[N_STATISTICS], lower, upper) / 2
    for side in range(2):
        is_higher = direction * (2 * side - 1)
        nodes.lower[left + side] = middle if is_higher > 0 else lower
        nodes.upper[left + side] = middle if is_higher < 0 else upper
        mean = means[side * N_STATISTICS]
        means[side * N_STATISTICS] = _clipped(
            mean, nodes.lower[left + side], nodes.upper[left + side]
        )


@inlined
def _clipped(value: float, lower: float, upper: float) -> float:
    return smaller(larger(value, lower), upper)
