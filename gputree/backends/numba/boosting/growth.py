"""The leader's loop: split the best waiting node, and sum and search its children."""

import numpy as np

from gputree.backends.numba.boosting import search, shards, state
from gputree.backends.numba.boosting.describing import (
    begin_node,
    constrain,
    copy_grid,
    describe,
    set_grid,
)
from gputree.backends.numba.boosting.finishing import finish_tree
from gputree.backends.numba.boosting.nodes import count_of, shard_start
from gputree.backends.numba.boosting.state import (
    COUNT,
    HIGHEST,
    LOWEST,
    N_EXTREMES,
    NO_HISTOGRAM,
    NODE_WORDS,
    REPORT_WORDS,
    Member,
    Team,
)
from gputree.backends.numba.boosting.team import help_leader, run_task
from gputree.backends.numba.boosting.waiting import pop, push
from gputree.backends.numba.cart.sums import NO_SCORE, offer
from gputree.backends.numba.runtime.compiling import Entry, inlined, loop
from gputree.backends.numba.runtime.scalars import bits_of
from gputree.engine import formulas
from gputree.engine.draws import mix
from gputree.engine.elementwise import real, smaller
from gputree.tree import LEAF

START_TREE, GO_ON = -1, -2  # the orders, beside the tasks of state.py
DONE, PAUSED, NEEDS_ROOM = range(3)
MOVED_ROW_CELLS, SEARCHED_ROW_CELLS = 4, 6  # what these cost, in cells added to a histogram


@Entry
def work(member: Member) -> int:
    team, budget = member.team, member.budget
    if member.number:
        help_leader(member)
        return DONE
    if member.order >= 0:
        run_task(member, member.order, _is_worth(team, team.scoring.n_rows))
        return DONE
    if member.order == START_TREE:
        _start_tree(member)
    while team.n_waiting and team.n_splits_left:
        if team.nodes.n_routes + 2 * member.growth.most_routes > len(team.nodes.routes):
            return NEEDS_ROOM
        if budget <= 0:
            return PAUSED
        node = pop(team)
        _split(member, node)
        budget -= team.nodes.sums[node * NODE_WORDS + COUNT]
    finish_tree(team)
    run_task(member, state.NUMBER_LEAVES, _is_worth(team, len(team.leaves)))
    return DONE


@inlined
def _is_worth(team: Team, n_cells: int) -> bool:
    return n_cells >= team.least_shared_cells


@inlined
def _start_tree(member: Member) -> None:
    team, nodes, n_rows = member.team, member.team.nodes, member.growth.columns.n_rows
    nodes.size, nodes.n_routes, team.n_waiting, team.n_free = 1, 0, 0, len(team.free_slots)
    for at in range(team.n_free):
        team.free_slots[at] = team.n_parts - 1 + team.n_free - 1 - at
    run_task(member, state.LIST_ROWS, _is_worth(team, n_rows))
    nodes.depth[0], nodes.path[0], nodes.tag[0] = 0, team.seed, 0
    for part in range(team.n_parts):
        nodes.starts[part] = shard_start(n_rows, part, team.n_parts)
        nodes.counts[part] = team.reports[part * REPORT_WORDS + shards.LEFT_ROWS]
    begin_node(team, 0, 0)
    set_grid(team, 0, 0)
    _load(member, 0, _wants_histogram(member, 0), NO_HISTOGRAM)
    team.root_weight, team.root_shift = real(nodes.sums[state.MASS]), nodes.weight_shift[0]
    nodes.lower[0], nodes.upper[0] = -np.inf, np.inf
    describe(member, 0)
    _examine(member, 0)


@loop
def _is_open(member: Member, node: int) -> bool:
    team, growth, extremes = (
        member.team,
        member.growth,
        member.team.nodes.extremes[node * N_EXTREMES :],
    )
    may_split = team.nodes.depth[node] < growth.max_depth and team.n_splits_left > 0
    return (
        may_split
        and count_of(team, node) >= growth.min_split_rows
        and extremes[LOWEST] != extremes[HIGHEST]
    )


@inlined
def _wants_histogram(member: Member, node: int) -> bool:
    return (
        _is_open(member, node) and count_of(member.team, node) >= member.team.least_histogram_rows
    )


@inlined
def _drop_histogram(team: Team, node: int) -> None:
    if team.nodes.histogram[node] != NO_HISTOGRAM:
        team.free_slots[team.n_free], team.n_free = team.nodes.histogram[node], team.n_free + 1
        team.nodes.histogram[node] = NO_HISTOGRAM


@loop
def _load(member: Member, node: int, fills: bool, from_slot: int) -> None:
    """Sum the node's rows. If it `fills` a histogram, subtract that from the one in `from_slot`."""
    team, nodes, count = member.team, member.team.nodes, count_of(member.team, node)
    if fills and team.n_free:
        team.n_free -= 1
        nodes.histogram[node] = team.free_slots[team.n_free]
    team.node, team.slot, team.from_slot = node, nodes.histogram[node], from_slot
    n_features, n_cells = member.growth.columns.n_features, MOVED_ROW_CELLS * count
    n_bins = team.bins.first[n_features]
    if team.slot != NO_HISTOGRAM:  # each helper's own histogram has to be cleared and merged
        n_cells += count * n_features - 4 * n_bins
    run_task(member, state.LOAD_ROWS, _is_worth(team, n_cells))
    for word in range(NODE_WORDS):
        total = 0
        for part in range(team.n_parts):
            total += team.reports[part * REPORT_WORDS + word]
        nodes.sums[node * NODE_WORDS + word] = total
    team.n_unmerged = (team.n_parts - 1) * team.is_shared
    if team.slot != NO_HISTOGRAM and (team.n_unmerged or from_slot != NO_HISTOGRAM):
        run_task(member, state.MERGE_HISTOGRAMS, _is_worth(team, SEARCHED_ROW_CELLS * n_bins))


@inlined
def _split(member: Member, parent: int) -> None:
    team, nodes, left = member.team, member.team.nodes, member.team.nodes.size
    _make_children(member, parent)
    small = left + (count_of(team, left + 1) < count_of(team, left))
    large = 2 * left + 1 - small
    nodes.tag[large], nodes.tag[small] = nodes.tag[parent], nodes.size >> 1
    if set_grid(team, large, parent):  # then it is its parent less its sibling
        keeps_grid, has_room = set_grid(team, small, parent), team.n_free > 0
        if has_room and _wants_histogram(member, large):
            nodes.histogram[large], nodes.histogram[parent] = nodes.histogram[parent], NO_HISTOGRAM
        _drop_histogram(team, parent)
        copy_grid(team, small, parent)
        fills = nodes.histogram[large] != NO_HISTOGRAM or (
            keeps_grid and _wants_histogram(member, small)
        )
        _load(member, small, fills, nodes.histogram[large])
        for word in range(NODE_WORDS):
            rest = nodes.sums[parent * NODE_WORDS + word] - nodes.sums[small * NODE_WORDS + word]
            nodes.sums[large * NODE_WORDS + word] = rest
    else:
        _drop_histogram(team, parent)
        _load(member, large, _wants_histogram(member, large), NO_HISTOGRAM)
        keeps_grid = False
    if not (keeps_grid and _wants_histogram(member, small)):
        _drop_histogram(team, small)
    if not keeps_grid:
        set_grid(team, small, parent)
        _load(member, small, _wants_histogram(member, small), NO_HISTOGRAM)
    describe(member, small)
    describe(member, large)
    constrain(team, parent, member.growth.directions[nodes.feature[parent]])
    _examine(member, small)
    _examine(member, large)


@inlined
def _make_children(member: Member, parent: int) -> None:
    team, nodes, left, n_parts = (
        member.team,
        member.team.nodes,
        member.team.nodes.size,
        member.team.n_parts,
    )
    nodes.first_child[parent], nodes.size, team.node = left, left + 2, parent
    team.n_splits_left -= 1
    run_task(member, state.PART_ROWS, _is_worth(team, MOVED_ROW_CELLS * count_of(team, parent)))
    nodes.high[parent], nodes.has_missing[parent] = np.inf, False
    for part in range(n_parts):
        report, at = team.reports[part * REPORT_WORDS :], parent * n_parts + part
        nodes.high[parent] = smaller(
            nodes.high[parent], team.real_reports[part * REPORT_WORDS + shards.HIGH]
        )
        nodes.has_missing[parent] |= report[shards.HAS_MISSING]
        n_left, own = report[shards.LEFT_ROWS], left * n_parts + part
        nodes.starts[own], nodes.starts[own + n_parts] = nodes.starts[at], nodes.starts[at] + n_left
        nodes.counts[own], nodes.counts[own + n_parts] = n_left, nodes.counts[at] - n_left
    for side in range(2):
        nodes.depth[left + side] = nodes.depth[parent] + 1
        nodes.path[left + side] = mix(nodes.path[parent] + side)
        begin_node(team, left + side, side)


@loop
def _examine(member: Member, node: int) -> None:
    """If the node has a split that gains enough, it waits its turn."""
    team, growth, nodes = member.team, member.growth, member.team.nodes
    score = _search(member, node) if _is_open(member, node) else NO_SCORE
    shift = team.root_shift - nodes.weight_shift[node] - 2 * nodes.target_shift[node]
    nodes.gain[node] = formulas.gain_per_root_weight(
        score, nodes.score_scale[node], team.root_weight, shift
    )
    if score >= 0 and nodes.gain[node] >= growth.min_gain:
        push(team, node)
    else:
        _drop_histogram(team, node)


@inlined
def _search(member: Member, node: int) -> float:
    """Each further draw doubles the features searched, until one of them has a split."""
    team, growth, nodes = member.team, member.growth, member.team.nodes
    n_features, winner = growth.columns.n_features, -1
    n_cells = team.bins.first[n_features]
    if nodes.histogram[node] == NO_HISTOGRAM:
        n_cells = count_of(team, node) * n_features
    team.node, team.first_drawn, team.end_drawn = node, 0, growth.n_drawn
    team.floor[0] = bits_of(formulas.NO_GAIN)
    while team.first_drawn < team.end_drawn and winner < 0:
        run_task(member, state.SEARCH, _is_worth(team, SEARCHED_ROW_CELLS * n_cells))
        growth.score, growth.feature = NO_SCORE, LEAF
        for part in range(team.n_parts):
            report, real_report = (
                team.reports[part * REPORT_WORDS :],
                team.real_reports[part * REPORT_WORDS :],
            )
            growth.run_score, low = real_report[search.SCORE], real_report[search.LOW]
            feature, missing_right = report[search.FEATURE], report[search.MISSING_RIGHT] != 0
            if growth.run_score >= 0 and offer(
                growth, feature, low, report[search.LOW_CODE], missing_right
            ):
                winner = part
        team.first_drawn, team.end_drawn = team.end_drawn, smaller(2 * team.end_drawn, n_features)
    if winner >= 0:
        nodes.feature[node], nodes.missing_right[node] = growth.feature, growth.missing_right
        nodes.low[node], nodes.low_code[node] = growth.low, growth.low_code
        nodes.first_route[node] = nodes.n_routes
        nodes.set_size[node] = team.reports[winner * REPORT_WORDS + search.SET_SIZE]
        for at in range(nodes.set_size[node]):
            nodes.routes[nodes.n_routes + at] = team.reported_routes[
                winner * growth.most_routes + at
            ]
        nodes.n_routes += nodes.set_size[node]
    return growth.score
