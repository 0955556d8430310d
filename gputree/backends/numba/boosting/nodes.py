"""Reading a node's record, for the loops that work on its rows or search it."""

from gputree.backends.numba.boosting.state import (
    BIN_WORDS,
    COUNT,
    MASS,
    NODE_WORDS,
    Member,
    Team,
)
from gputree.backends.numba.runtime.compiling import inlined
from gputree.backends.numba.runtime.records import Ints, Longs
from gputree.engine import formulas
from gputree.engine.elementwise import ldexp


@inlined
def shard_start(n_rows: int, part: int, n_parts: int) -> int:
    return n_rows * part // n_parts


@inlined
def count_of(team: Team, node: int) -> int:
    count = 0
    for part in range(team.n_parts):
        count += team.nodes.counts[node * team.n_parts + part]
    return count


@inlined
def rows_in(team: Team, node: int, part: int) -> tuple[Ints, int]:
    """The node's rows in one shard, and how many they are."""
    at = node * team.n_parts + part
    return team.rows[team.nodes.starts[at] :], team.nodes.counts[at]


@inlined
def histogram_in(team: Team, slot: int) -> Longs:
    return team.histograms[slot * slot_words(team) :]


@inlined
def slot_words(team: Team) -> int:
    return team.bins.first[len(team.bins.n_bins)] * BIN_WORDS + 7 & ~7  # whole cache lines


@inlined
def grid_of(team: Team, node: int) -> tuple[float, float, float]:
    """The scale of weights, and the centre and scale of gradients."""
    nodes = team.nodes
    return (
        ldexp(1.0, nodes.weight_shift[node]),
        nodes.centre[node],
        ldexp(1.0, nodes.target_shift[node]),
    )


@inlined
def on_grid(team: Team, row: int, grid: tuple[float, float, float]) -> tuple[int, float]:
    """The row's amount and weight."""
    weight = formulas.weight_on_grid(team.weights[row], grid[0]) if len(team.weights) else grid[0]
    return formulas.target_on_grid(team.gradients[row], grid[1], grid[2], weight, False), weight


@inlined
def load_node(member: Member, node: int) -> None:
    """Make it the node that `member.growth` is visiting."""
    growth, team, nodes = member.growth, member.team, member.team.nodes
    for word in range(BIN_WORDS):
        growth.total[word] = nodes.sums[node * NODE_WORDS + word]
    growth.start, growth.count, growth.weight = 0, growth.total[COUNT], growth.total[MASS]
    growth.path, growth.weight_shift = nodes.path[node], nodes.weight_shift[node]
    growth.centre[0], growth.target_shift[0] = nodes.centre[node], nodes.target_shift[node]
    growth.target_scales[0], growth.factors[0] = ldexp(1.0, nodes.target_shift[node]), 1.0
    growth.score_scale = nodes.score_scale[node]
    growth.slack = formulas.gain_slack(growth.score_scale, growth.weight, 1)
    growth.lower = ldexp(nodes.lower[node] - nodes.centre[node], nodes.target_shift[node])
    growth.upper = ldexp(nodes.upper[node] - nodes.centre[node], nodes.target_shift[node])
    if growth.min_weight_fraction:
        least = team.root_weight * growth.min_weight_fraction
        growth.min_weight = formulas.least_weight(least, growth.weight_shift - team.root_shift)
