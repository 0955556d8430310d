"""The work on one shard's rows. A row never leaves its shard, so it stays in one core's cache."""

import numpy as np

from gputree.backends.numba.boosting.nodes import (
    grid_of,
    histogram_in,
    rows_in,
    shard_start,
    slot_words,
)
from gputree.backends.numba.boosting.state import (
    AMOUNT,
    BIN_WORDS,
    BLOCK_ROWS,
    COUNT,
    FRACTIONS,
    HEAVIEST,
    HIGHEST,
    LOWEST,
    MASS,
    N_EXTREMES,
    NO_HISTOGRAM,
    NODE_WORDS,
    REPORT_WORDS,
    SPREAD,
    Member,
    Team,
)
from gputree.backends.numba.cart.partition import part_rows
from gputree.backends.numba.cart.sums import clear
from gputree.backends.numba.runtime.compiling import inlined, loop
from gputree.backends.numba.runtime.records import Doubles, Ints, Longs
from gputree.backends.numba.runtime.scalars import add_four, prefetch
from gputree.engine import formulas
from gputree.engine.elementwise import larger, real, smaller, where, whole

# A report of listing or parting rows begins with each side's extremes.
LEFT_ROWS, HIGH, HAS_MISSING = range(2 * N_EXTREMES, 2 * N_EXTREMES + 3)
ROWS_AHEAD = 16


@loop
def list_rows(member: Member, part: int) -> None:
    """For the root, which is reported as a left side."""
    team, n_rows, count = member.team, member.growth.columns.n_rows, 0
    start, end = (
        shard_start(n_rows, part, team.n_parts),
        shard_start(n_rows, part + 1, team.n_parts),
    )
    rows = team.rows[start:]
    if len(team.included):
        for row in range(start, end):
            rows[count], team.leaves[row] = row, -1
            count += team.included[row]
    else:
        count = end - start
        for at in range(count):
            rows[at] = start + at
    team.reports[part * REPORT_WORDS + LEFT_ROWS] = count
    _find_extremes(team, rows, count, team.real_reports[part * REPORT_WORDS :])


@loop
def _find_extremes(team: Team, rows: Ints, count: int, found: Doubles) -> None:
    lowest, highest, heaviest = np.inf, -np.inf, 0.0 if len(team.weights) else 1.0
    for at in range(count):
        gradient = team.gradients[rows[at]]
        lowest, highest = smaller(lowest, gradient), larger(highest, gradient)
    for at in range(count if len(team.weights) else 0):
        heaviest = larger(heaviest, team.weights[rows[at]])
    found[LOWEST], found[HIGHEST], found[HEAVIEST] = lowest, highest, heaviest


@loop
def part_shard(member: Member, part: int) -> None:
    team, growth, nodes, node = member.team, member.growth, member.team.nodes, member.team.node
    rows, count = rows_in(team, node, part)
    growth.rows, growth.start, growth.count = rows, 0, count
    growth.feature, growth.missing_right = nodes.feature[node], nodes.missing_right[node] != 0
    growth.low, growth.low_code = nodes.low[node], nodes.low_code[node]
    growth.set_size, growth.nodes.n_routes = nodes.set_size[node], 0
    for at in range(growth.set_size):
        growth.set_routes[at] = nodes.routes[nodes.first_route[node] + at]
    growth.high, growth.has_missing = np.inf, False
    n_left = part_rows(growth) if count else 0
    report, real_report = (
        team.reports[part * REPORT_WORDS :],
        team.real_reports[part * REPORT_WORDS :],
    )
    report[LEFT_ROWS], report[HAS_MISSING], real_report[HIGH] = (
        n_left,
        growth.has_missing,
        growth.high,
    )
    _find_extremes(team, rows, n_left, real_report)
    _find_extremes(team, rows[n_left:], count - n_left, real_report[N_EXTREMES:])


@loop
def load_rows(member: Member, part: int) -> None:
    """Tag the node's rows and sum them on its grid, in a histogram too if there is a slot."""
    team, node, fills = member.team, member.team.node, member.team.slot != NO_HISTOGRAM
    (rows, count), report = rows_in(team, node, part), team.reports[part * REPORT_WORDS :]
    histogram = histogram_in(team, where(part and team.is_shared, part - 1, team.slot) * fills)
    if fills and (team.is_shared or not part):
        clear(histogram, slot_words(team))
    clear(report, NODE_WORDS)
    # In separate short loops, as a row's arithmetic is a long chain that would hold up the rest.
    for first in range(0, count, BLOCK_ROWS):
        size = smaller(BLOCK_ROWS, count - first)
        _gather_block(member, rows[first:], size)
        if len(team.weights):
            _sum_block(member, size, report, True)
        else:
            _sum_block(member, size, report, False)
        if fills:
            _count_block(member, rows[first:], size, histogram)


@inlined
def _gather_block(member: Member, rows: Ints, size: int) -> None:
    team, tag = member.team, member.team.nodes.tag[member.team.node]
    for at in range(size):
        member.block[at], team.leaves[rows[at]] = team.gradients[rows[at]], tag
    for at in range(size if len(team.weights) else 0):
        member.block[BLOCK_ROWS + at] = team.weights[rows[at]]


@inlined
def _sum_block(member: Member, size: int, report: Longs, has_weights: bool) -> None:
    """Put the block's rows on the grid, in `block_sums`, and add them to the report."""
    block, sums, (weight_scale, centre, scale) = (
        member.block,
        member.block_sums,
        grid_of(member.team, member.team.node),
    )
    amounts = masses = spreads = fractions = 0
    for at in range(size):
        weight = (
            formulas.weight_on_grid(block[BLOCK_ROWS + at], weight_scale)
            if has_weights
            else weight_scale
        )
        amount = formulas.target_on_grid(block[at], centre, scale, weight, False)
        spread, fraction = formulas.spread_parts(formulas.spread_of(real(amount), weight, False))
        own = sums[at * BIN_WORDS :]
        own[AMOUNT], own[MASS], own[SPREAD], own[COUNT] = amount, whole(weight), spread, 1
        amounts, masses = amounts + amount, masses + whole(weight)
        spreads, fractions = spreads + spread, fractions + fraction
    add_four(report, 0, amounts, masses, spreads, size)
    report[FRACTIONS] += fractions


@inlined
def _count_block(member: Member, rows: Ints, size: int, histogram: Longs) -> None:
    bins, n_features = member.team.bins, len(member.team.bins.n_bins)
    for group in range(len(bins.groups) - 1):
        start, width = bins.groups[group], bins.groups[group + 1] - bins.groups[group]
        places, sums = bins.of_rows[start:], histogram[bins.first[start] * BIN_WORDS :]
        for at in range(size):
            ahead = rows[smaller(at + ROWS_AHEAD, len(rows) - 1)] * n_features
            prefetch(places, ahead)
            prefetch(places, ahead + width - 1)
            own_places, own = places[rows[at] * n_features :], member.block_sums[at * BIN_WORDS :]
            amount, mass, spread, one = own[AMOUNT], own[MASS], own[SPREAD], own[COUNT]
            for feature in range(width):
                add_four(sums, own_places[feature] * BIN_WORDS, amount, mass, spread, one)


@loop
def merge_histograms(team: Team, part: int) -> None:
    """For this part's features: add up the shards' histograms, and subtract the sum if asked."""
    start = team.bins.first[team.first_feature[part]] * BIN_WORDS
    size = team.bins.first[team.first_feature[part + 1]] * BIN_WORDS - start
    total = histogram_in(team, team.slot)[start:]
    for other in range(team.n_unmerged):
        own = histogram_in(team, other)[start:]
        for word in range(size):
            total[word] += own[word]
    if team.from_slot != NO_HISTOGRAM:
        parent = histogram_in(team, team.from_slot)[start:]
        for word in range(size):
            parent[word] -= total[word]


@loop
def number_leaves(member: Member, part: int) -> None:
    team, n_rows = member.team, member.growth.columns.n_rows
    for row in range(
        shard_start(n_rows, part, team.n_parts), shard_start(n_rows, part + 1, team.n_parts)
    ):
        team.leaves[row] = team.leaf_of_tag[larger(team.leaves[row], 0)]
