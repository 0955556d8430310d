"""Trying every cut inside a node's live bins."""

from gputree.backends.numba.boosting.nodes import grid_of, histogram_in, on_grid, rows_in
from gputree.backends.numba.boosting.scan import BIN, FEATURE, LIVE_WORDS, MISSING_LEFT
from gputree.backends.numba.boosting.state import BIN_WORDS, COUNT, Member
from gputree.backends.numba.cart.search.cuts import best_cut
from gputree.backends.numba.cart.search.node_codes import offer_item
from gputree.backends.numba.columns import NOT_EXACT, cell, codes_of
from gputree.backends.numba.runtime.compiling import inlined, loop
from gputree.backends.numba.runtime.records import Longs
from gputree.backends.numba.sorting import key_of, sort
from gputree.engine.elementwise import whole

SORTED_ROW_COST = 12  # against that of reading whether a row is in a node, or in a live bin


@loop
def refine_live_bins(member: Member) -> None:
    start = 0
    for at in range(1, member.n_live + 1):
        entry = member.live[start * LIVE_WORDS :]
        following = member.live[at * LIVE_WORDS :]
        if at == member.n_live or (following[FEATURE], following[MISSING_LEFT]) != (
            entry[FEATURE],
            entry[MISSING_LEFT],
        ):
            _refine_run(member, entry[FEATURE], start, at)
            start = at


@inlined
def _refine_run(member: Member, feature: int, start: int, end: int) -> None:
    """These entries of `live` are one feature's bins, in rising order."""
    growth, team, bins = member.growth, member.team, member.team.bins
    growth.direction = growth.directions[feature]
    histogram = histogram_in(team, team.nodes.histogram[team.node])[
        bins.first[feature] * BIN_WORDS :
    ]
    starts, floor, n_items, n_table_rows = bins.start[feature * bins.step :], growth.floor, 0, 0
    for at in range(start, end):
        if member.live_bounds[at] >= floor:
            own = member.live[at * LIVE_WORDS + BIN]
            n_items += histogram[own * BIN_WORDS + COUNT]
            n_table_rows += starts[own + 1] - starts[own]
    reads_order = n_table_rows <= growth.count + SORTED_ROW_COST * n_items
    if not reads_order:
        _sort_live_rows(member, feature, start, end)
    first = 0
    for at in range(start, end):
        entry = member.live[at * LIVE_WORDS :]
        if member.live_bounds[at] >= (growth.floor if reads_order else floor):
            if reads_order:
                _read_bin(member, feature, starts[entry[BIN]], starts[entry[BIN] + 1])
            last = first + histogram[entry[BIN] * BIN_WORDS + COUNT]
            _try_cuts(member, entry, first, last)
            first = 0 if reads_order else last


@inlined
def _read_bin(member: Member, feature: int, start: int, end: int) -> None:
    """List the node's rows in this range of the feature's order, in the sorter."""
    team, keys, rows = member.team, member.growth.sorter.keys, member.growth.sorter.items
    order, tag = team.bins.order[team.bins.first_place[feature] :], team.nodes.tag[team.node]
    count = rank = 0
    for place in range(start, end):
        row, rank = order[place] ^ order[place] >> 63, rank + (order[place] >= 0)
        keys[count], rows[count] = rank, row
        count += team.leaves[row] == tag


@inlined
def _sort_live_rows(member: Member, feature: int, start: int, end: int) -> None:
    """List the node's rows in all these live bins, in the sorter."""
    team, columns, sorter, count = member.team, member.growth.columns, member.growth.sorter, 0
    for at in range(team.bins.n_bins[feature]):
        member.is_live[at] = False
    for at in range(start, end):
        member.is_live[member.live[at * LIVE_WORDS + BIN]] = (
            member.live_bounds[at] >= member.growth.floor
        )
    for part in range(team.n_parts):
        rows, n_rows = rows_in(team, team.node, part)
        for at in range(n_rows):
            sorter.items[count] = rows[at]
            place = team.bins.of_rows[rows[at] * columns.n_features + feature]
            count += member.is_live[place - team.bins.offset[feature]]
    codes, is_exact = codes_of(columns, feature), columns.first_value[feature] != NOT_EXACT
    for at in range(count):
        row = sorter.items[at]
        sorter.keys[at] = codes[row] if is_exact else key_of(cell(columns, row, feature))
    sort(sorter, 0, count)


@inlined
def _try_cuts(member: Member, entry: Longs, start: int, end: int) -> None:
    """Among this range of the sorter's rows, which then become the node's items."""
    growth, items, grid = (
        member.growth,
        member.growth.sorter.items,
        grid_of(member.team, member.team.node),
    )
    for item in range(start, end):
        growth.amounts[item], weight = on_grid(member.team, items[item], grid)
        growth.mass[item], growth.rows[item], items[item] = whole(weight), items[item], item
    best = best_cut(growth, entry, start, end)
    if best >= 0:
        offer_item(growth, entry[FEATURE], best, not entry[MISSING_LEFT])
