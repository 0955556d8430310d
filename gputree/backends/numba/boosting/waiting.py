"""The heap of nodes that have a split to make."""

from gputree.backends.numba.boosting.state import COUNT, NODE_WORDS, Team
from gputree.backends.numba.runtime.compiling import inlined, loop


@loop
def _comes_before(team: Team, node: int, other: int) -> bool:
    """Best-first order is that of algorithms/cart/best_first.py: equal gains go in level order.

    With no limit on leaves, the smallest node is first, so that few histograms wait.
    """
    nodes, lead = team.nodes, 0
    if not team.is_best_first:
        return nodes.sums[node * NODE_WORDS + COUNT] < nodes.sums[other * NODE_WORDS + COUNT]
    if nodes.gain[node] != nodes.gain[other]:
        return nodes.gain[node] > nodes.gain[other]
    if nodes.depth[node] != nodes.depth[other]:
        return nodes.depth[node] < nodes.depth[other]
    for part in range(team.n_parts):
        lead += nodes.starts[other * team.n_parts + part] - nodes.starts[node * team.n_parts + part]
    return lead > 0


@inlined
def push(team: Team, node: int) -> None:
    heap, at = team.waiting, team.n_waiting
    while at and _comes_before(team, node, heap[at - 1 >> 1]):
        heap[at], at = heap[at - 1 >> 1], at - 1 >> 1
    heap[at], team.n_waiting = node, team.n_waiting + 1


@inlined
def pop(team: Team) -> int:
    team.n_waiting -= 1
    heap, at, child = team.waiting, 0, 1
    first, last = heap[0], heap[team.n_waiting]
    while child < team.n_waiting:
        child += child + 1 < team.n_waiting and _comes_before(team, heap[child + 1], heap[child])
        if not _comes_before(team, heap[child], last):
            break
        heap[at], at, child = heap[child], child, 2 * child + 1
    heap[at] = last
    return first
