"""Searching one node for its best split on one part's features."""

from gputree.backends.numba.boosting.nodes import (
    grid_of,
    histogram_in,
    load_node,
    on_grid,
    rows_in,
)
from gputree.backends.numba.boosting.refine import refine_live_bins
from gputree.backends.numba.boosting.scan import scan_feature
from gputree.backends.numba.boosting.state import BIN_WORDS, NO_HISTOGRAM, REPORT_WORDS, Member
from gputree.backends.numba.cart.draws import draw_features
from gputree.backends.numba.cart.search.category_sets import search_sets
from gputree.backends.numba.cart.search.node import search_dense
from gputree.backends.numba.cart.sums import NO_SCORE
from gputree.backends.numba.runtime.atomics import atomic_load, atomic_replace
from gputree.backends.numba.runtime.compiling import inlined, loop
from gputree.backends.numba.runtime.scalars import bits_of, float_of
from gputree.engine.elementwise import real, whole
from gputree.engine.formulas import NO_GAIN, spread_of
from gputree.tree import LEAF

SCORE, FEATURE, LOW, LOW_CODE, MISSING_RIGHT, SET_SIZE = range(6)  # of a part's report


@loop
def search_part(member: Member, part: int) -> None:
    team, growth = member.team, member.growth
    start, end = team.first_feature[part], team.first_feature[part + 1]
    if not team.is_shared:  # the first part takes them all, to read the node only once
        start, end = 0, 0 if part else growth.columns.n_features
    growth.floor, growth.score, growth.feature, growth.rows = (
        NO_GAIN,
        NO_SCORE,
        LEAF,
        member.own_rows,
    )
    if start < end:
        load_node(member, team.node)
        n_drawn = _draw_among(member, start, end)
        if team.nodes.histogram[team.node] == NO_HISTOGRAM:
            _search_rows(member, n_drawn)
        else:
            _search_histogram(member, n_drawn)
    report, real_report = (
        team.reports[part * REPORT_WORDS :],
        team.real_reports[part * REPORT_WORDS :],
    )
    real_report[SCORE], real_report[LOW] = growth.score, growth.low
    report[FEATURE], report[LOW_CODE] = growth.feature, growth.low_code
    is_set = growth.score >= 0 and growth.columns.n_levels[growth.feature] > 0
    report[MISSING_RIGHT], report[SET_SIZE] = growth.missing_right, growth.set_size * is_set
    for at in range(report[SET_SIZE]):
        team.reported_routes[part * growth.most_routes + at] = growth.set_routes[at]


@inlined
def _draw_among(member: Member, start: int, end: int) -> int:
    """Put in `drawn` the node's drawn features that lie in this range, and return how many."""
    team, growth, drawn, count = member.team, member.growth, member.growth.drawn, 0
    draw_features(growth, team.first_drawn, team.end_drawn)
    for at in range(team.end_drawn - team.first_drawn):
        feature = drawn[at] if growth.n_drawn < growth.columns.n_features else at
        drawn[count] = feature
        count += start <= feature < end
    return count


@inlined
def _search_rows(member: Member, n_drawn: int) -> None:
    growth, count = member.growth, 0
    for part in range(member.team.n_parts):
        rows, n_rows = rows_in(member.team, member.team.node, part)
        for at in range(n_rows):
            growth.rows[count + at] = rows[at]
        count += n_rows
    for at in range(n_drawn):
        growth.constant_ranges[2 * growth.drawn[at] + 1] = 0  # they were another node's
    grid, growth.histograms = grid_of(member.team, member.team.node), member.own_histograms
    for item in range(count):
        amount, weight = on_grid(member.team, growth.rows[item], grid)
        growth.amounts[item], growth.mass[item] = amount, whole(weight)
        growth.spreads[item] = whole(spread_of(real(amount), weight, False))
    search_dense(growth, n_drawn, -1)


@inlined
def _search_histogram(member: Member, n_drawn: int) -> None:
    team, growth, member.n_live = member.team, member.growth, 0
    growth.histograms = histogram_in(team, team.nodes.histogram[team.node])
    for at in range(n_drawn):
        feature = growth.drawn[at]
        first, growth.direction = team.bins.first[feature] * BIN_WORDS, growth.directions[feature]
        if growth.columns.n_levels[feature]:
            search_sets(growth, feature, first)
        else:
            scan_feature(member, feature, growth.histograms[first:])
        _share_floor(member)
    refine_live_bins(member)


@inlined
def _share_floor(member: Member) -> None:
    """A split that another part has found rules out bins here too."""
    known = atomic_load(member.team.floor, 0)
    if float_of(known) > member.growth.floor:
        member.growth.floor = float_of(known)
    elif float_of(known) < member.growth.floor:
        atomic_replace(member.team.floor, 0, known, bits_of(member.growth.floor))
