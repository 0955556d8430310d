"""The passes over one shard's scores. Twin: backends/numpy/boosting/scores.py."""

from gputree.backends.numba.boosting.nodes import shard_start
from gputree.backends.numba.boosting.state import BLOCK_ROWS, REPORT_WORDS, Member, Scoring, Team
from gputree.backends.numba.cart.sums import clear
from gputree.backends.numba.runtime.compiling import inlined, loop
from gputree.backends.numba.runtime.records import Doubles
from gputree.engine import losses
from gputree.engine.draws import bag_share
from gputree.engine.elementwise import larger, smaller, where, whole
from gputree.engine.formulas import portable_log
from gputree.engine.protocols.boosting import HELD_OUT, IN_BAG, N_ROLES, OUT_OF_BAG


@inlined
def _shard(team: Team, part: int) -> tuple[int, int]:
    n_rows = team.scoring.n_rows
    return shard_start(n_rows, part, team.n_parts), shard_start(n_rows, part + 1, team.n_parts)


@inlined
def _weighted(scoring: Scoring, row: int, term: float) -> float:
    return term * scoring.weights[row] if len(scoring.weights) else term


@loop
def draw_bag(team: Team, part: int) -> None:
    """Rows that are held out have that role already. Reports each role's weight."""
    scoring, (start, end), sums = (
        team.scoring,
        _shard(team, part),
        team.reports[part * REPORT_WORDS :],
    )
    clear(sums, N_ROLES)
    for row in range(start, end):
        weight = scoring.weights_on_grid[row]
        is_drawn = (weight > 0) & (bag_share(scoring.seed, row) < scoring.share)
        role = where(scoring.roles[row] == HELD_OUT, HELD_OUT, where(is_drawn, IN_BAG, OUT_OF_BAG))
        scoring.roles[row] = role
        sums[role] += weight


@loop
def update_gradients(member: Member, part: int) -> None:
    """Reports each role's sum, and then the highest term."""
    team, scoring, found, highest = member.team, member.team.scoring, member.block, 0.0
    (start, end), sums = _shard(team, part), team.reports[part * REPORT_WORDS :]
    clear(sums, N_ROLES)
    for first in range(start, end, BLOCK_ROWS):
        count, total = smaller(BLOCK_ROWS, end - first), 0
        if scoring.loss == losses.MULTINOMIAL:
            _multinomial(scoring, first, count, found)
        elif scoring.loss == losses.BINOMIAL:  # a loop for one kind has no branches
            _find_losses(scoring, losses.BINOMIAL, first, count, found)
        elif scoring.loss == losses.SQUARED:
            _find_losses(scoring, losses.SQUARED, first, count, found)
        else:
            _find_losses(scoring, scoring.loss, first, count, found)
        for at in range(count):
            term = _weighted(scoring, first + at, found[at])
            highest, amount = larger(term, highest), losses.in_steps(term * scoring.scale)
            if scoring.is_whole_table:
                total += amount
            else:
                sums[scoring.roles[first + at]] += amount
        sums[IN_BAG] += total
    team.real_reports[part * REPORT_WORDS + N_ROLES] = highest


@inlined
def _find_losses(scoring: Scoring, kind: int, first: int, count: int, found: Doubles) -> None:
    targets, scores, gradients = (
        scoring.targets[first:],
        scoring.scores[first:],
        scoring.gradients[first:],
    )
    for at in range(count):
        gradients[at], found[at] = losses.gradient_and_loss(
            kind, scoring.parameter, targets[at], scores[at]
        )


@inlined
def _multinomial(scoring: Scoring, first: int, count: int, found: Doubles) -> None:
    top, total, labels, n_rows = found, found[BLOCK_ROWS:], scoring.targets[first:], scoring.n_rows
    for at in range(count):
        top[at], total[at] = scoring.scores[first + at], 0.0
    for column in range(1, scoring.n_columns):
        scores = scoring.scores[column * n_rows + first :]
        for at in range(count):
            top[at] = larger(top[at], scores[at])
    for column in range(scoring.n_columns):
        scores, powers = (
            scoring.scores[column * n_rows + first :],
            scoring.gradients[column * n_rows + first :],
        )
        for at in range(count):
            powers[at] = power = losses.portable_exp(scores[at] - top[at])
            total[at] += power
    for column in range(scoring.n_columns):
        gradients = scoring.gradients[column * n_rows + first :]
        for at in range(count):
            gradients[at] = (labels[at] == column) - gradients[at] / total[at]
    for at in range(count):
        own = scoring.scores[whole(labels[at]) * n_rows + first + at]
        found[at] = portable_log(total[at]) - (own - top[at])


@loop
def sum_leaves(team: Team, part: int) -> None:
    scoring, (start, end) = team.scoring, _shard(team, part)
    gradients = scoring.gradients[scoring.column * scoring.n_rows :]
    sums = scoring.leaf_sums[part * (len(scoring.leaf_sums) // team.n_parts) :]
    for row in range(start, end):
        leaf = scoring.leaves[row]
        if scoring.loss == losses.HUBER:
            residual = scoring.targets[row] - scoring.scores[row]
            term = losses.clipped(residual - scoring.centres[leaf], scoring.parameter)
        else:
            term = losses.curvature(scoring.loss, gradients[row])
        amount = losses.in_steps(_weighted(scoring, row, term) * scoring.scales[leaf])
        sums[leaf] += amount * (scoring.roles[row] == IN_BAG)


@loop
def add_steps(team: Team, part: int) -> None:
    scoring, (start, end) = team.scoring, _shard(team, part)
    scores = scoring.scores[scoring.column * scoring.n_rows :]
    for row in range(start, end):
        scores[row] += scoring.steps[scoring.leaves[row]]
