"""The work on one shard's rows. A row never leaves its shard, so it stays in one core's cache."""

import numpy as np

from gputree.backends.numba.boosting.nodes import (
    grid_of,
    histogram_in,
    on_grid,
    rows_in,
    shard_start,
    slot_words,
)
from gputree.backends.numba.boosting.state import (
    AMOUNT,
    BIN_WORDS,
    COUNT,
    FRACTIONS,
    HEAVIEST,
    HIGHEST,
    LOWEST,
    MASS,
    N_EXTREMES,
    NO_HISTOGRAM,
    REPORT_WORDS,
    SPREAD,
    Member,
    Team,
)
from gputree.backends.numba.cart.partition import part_rows
from gputree.backends.numba.cart.sums import clear
from gputree.backends.numba.runtime.compiling import loop
from gputree.backends.numba.runtime.records import Doubles, Ints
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
    (rows, count), grid, tag = rows_in(team, node, part), grid_of(team, node), team.nodes.tag[node]
    n_features, first, bins = len(team.bins.n_bins) * fills, team.bins.first, team.bins.of_rows
    histogram = histogram_in(team, where(part and team.is_shared, part - 1, team.slot) * fills)
    if fills and (team.is_shared or not part):
        clear(histogram, slot_words(team))
    amounts = masses = spreads = fractions = 0
    for at in range(count):
        row, ahead = rows[at], rows[smaller(at + ROWS_AHEAD, count - 1)]
        prefetch(team.gradients, ahead)
        prefetch(bins, ahead * n_features)
        prefetch(bins, ahead * n_features + n_features - 1)
        amount, weight = on_grid(team, row, grid)
        spread, fraction = formulas.spread_parts(formulas.spread_of(real(amount), weight, False))
        mass, own_bins, team.leaves[row] = whole(weight), bins[row * n_features :], tag
        amounts, masses = amounts + amount, masses + mass
        spreads, fractions = spreads + spread, fractions + fraction
        for feature in range(n_features):
            add_four(
                histogram, (first[feature] + own_bins[feature]) * BIN_WORDS, amount, mass, spread, 1
            )
    report = team.reports[part * REPORT_WORDS :]
    report[AMOUNT], report[MASS], report[SPREAD] = amounts, masses, spreads
    report[COUNT], report[FRACTIONS] = count, fractions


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
