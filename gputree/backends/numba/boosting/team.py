"""Sharing a task among threads that wait for it in a compiled loop.

A node takes microseconds, which is less than waking a thread does. The leader takes any part that
no helper has claimed, so a helper that is asleep or has lost its core holds nothing up.
"""

from gputree.backends.numba.boosting import scoring, shards, state
from gputree.backends.numba.boosting.search import search_part
from gputree.backends.numba.boosting.state import Member
from gputree.backends.numba.runtime.atomics import atomic_add, atomic_load, atomic_replace, relax
from gputree.backends.numba.runtime.compiling import inlined, loop

# Places in `Team.signals`, each on its own cache line. The last is followed by one for each further
# part, and holds the number of the latest task in which that part was claimed.
LINE = 16
N_POSTED, N_DONE, MODE, FIRST_CLAIM = range(0, 4 * LINE, LINE)
IN_PYTHON, IN_LOOP, STOPPED = range(3)  # the modes: where the leader is
PATIENCE_CYCLES = 1 << 21  # how long a helper waits for a leader that is in Python


@loop
def run_task(member: Member, task: int, is_worth_sharing: bool) -> None:
    team, signals = member.team, member.team.signals
    team.task, team.is_shared = task, is_worth_sharing and team.n_parts > 1
    if not team.is_shared:
        for part in range(team.n_parts):
            _do_part(member, part)
        return
    number = atomic_add(signals, N_POSTED, 1) + 1
    _claim_parts(member, number)
    while atomic_load(signals, N_DONE) < number * team.n_parts:
        relax()


@loop
def help_leader(member: Member) -> None:
    signals, last_seen, waited = member.team.signals, 0, 0
    while waited < PATIENCE_CYCLES:
        number, mode = atomic_load(signals, N_POSTED), atomic_load(signals, MODE)
        if mode == STOPPED:
            return
        if number == last_seen:
            waited += relax() * (mode == IN_PYTHON)
        else:
            _claim_parts(member, number)
            last_seen, waited = number, 0


@inlined
def _claim_parts(member: Member, number: int) -> None:
    """Its own part first, whose memory is in this core's cache."""
    signals, n_parts = member.team.signals, member.team.n_parts
    for turn in range(n_parts):
        part = (member.number + turn) % n_parts
        claim = FIRST_CLAIM + part * LINE
        if atomic_load(signals, claim) < number and atomic_replace(
            signals, claim, number - 1, number
        ):
            _do_part(member, part)
            atomic_add(signals, N_DONE, 1)


@loop
def _do_part(member: Member, part: int) -> None:
    task = member.team.task
    if task == state.LIST_ROWS:
        shards.list_rows(member, part)
    elif task == state.PART_ROWS:
        shards.part_shard(member, part)
    elif task == state.LOAD_ROWS:
        shards.load_rows(member, part)
    elif task == state.MERGE_HISTOGRAMS:
        shards.merge_histograms(member.team, part)
    elif task == state.SEARCH:
        search_part(member, part)
    elif task == state.NUMBER_LEAVES:
        shards.number_leaves(member, part)
    elif task == state.DRAW_BAG:
        scoring.draw_bag(member.team, part)
    elif task == state.UPDATE_GRADIENTS:
        scoring.update_gradients(member, part)
    elif task == state.SUM_LEAVES:
        scoring.sum_leaves(member.team, part)
    else:
        scoring.add_steps(member.team, part)
