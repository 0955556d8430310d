"""The one growth loop: level by level, large nodes in batches that fit the memory budget."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from gputree.engine.protocols.core import Batch, Level, Workspace

# Three batches of histograms exist at once (the parents', this level's first, the current one),
# and the rest of the budget holds the cells of live bins.
BATCHES_PER_BUDGET = 5


@dataclass(frozen=True)
class KeptHistograms:
    """The histograms of a level's biggest nodes, for their children to subtract from."""

    nodes: np.ndarray
    histograms: Any = None


NOTHING_KEPT = KeptHistograms(np.empty(0, np.int32))
NextLevel = Callable[[], Level | None]


class Policy(Protocol):
    """What an algorithm adds to the loop."""

    draws: list[range]  # a node goes on to the next only if it has found no split so far
    searches_thresholds: bool

    def open_level(self, level: Level) -> None: ...

    def propose(self, level: Level, draw: range) -> None:
        """Offer the splits that the search over thresholds does not cover."""

    def close_level(self, level: Level) -> list[NextLevel]:
        """Split the nodes. Their children make one level, or several if too many to hold."""


def grow(workspace: Workspace, policy: Policy, on_level: Callable[[Level], None]) -> None:
    waiting: list[tuple[NextLevel, KeptHistograms]] = [(workspace.root, NOTHING_KEPT)]
    while waiting:
        next_level, parents = waiting.pop()
        level, kept = next_level(), NOTHING_KEPT
        del next_level  # and with it the level before
        if level is None:
            continue
        on_level(level)
        policy.open_level(level)
        searched = level
        for draw in policy.draws:
            if draw.start:
                searched = workspace.unresolved(searched)
            if not searched.open_rows:
                break
            if policy.searches_thresholds:
                built = search_thresholds(workspace, searched, draw, parents)
                kept = built if len(policy.draws) == 1 else kept  # children draw other features
            policy.propose(searched, draw)
        waiting += [(each, kept) for each in reversed(policy.close_level(level))]


def search_thresholds(
    workspace: Workspace, level: Level, draw: range, parents: KeptHistograms = NOTHING_KEPT
) -> KeptHistograms:
    for candidates in workspace.small_nodes(level, draw):
        workspace.reduce(level, candidates)
    tuning = workspace.tuning
    capacity = max(
        2, tuning.memory_budget // BATCHES_PER_BUDGET // len(draw) // workspace.histogram_bytes
    )
    biggest_first = level.large.take(np.argsort(-level.large["count"]))
    kept = NOTHING_KEPT
    for first in range(0, len(biggest_first), capacity):
        nodes = biggest_first[first : first + capacity]
        batch = plan_batch(nodes, parents.nodes, tuning.subtract_rows)
        histograms = workspace.histogram(level, batch, parents.histograms, draw)
        live = workspace.scan(level, batch, histograms)
        workspace.reduce(level, workspace.refine(level, batch, histograms, live))
        if first == 0:
            kept = KeptHistograms(nodes["node"], histograms)
        del histograms, live  # before the next batch allocates its own
    return kept


def plan_batch(nodes: np.ndarray, kept_nodes: np.ndarray, subtract_rows: int) -> Batch:
    """Let the larger of two siblings be its parent's histogram less the smaller one's."""
    count, sibling_count = nodes["count"], nodes["sibling_count"]
    keeps_grid = nodes["keeps_grid"] != 0
    parent_slot = _positions(kept_nodes, nodes["parent"])
    is_larger = count + (nodes["node"] & 1) > sibling_count
    subtracts = is_larger & keeps_grid & (parent_slot >= 0) & (count >= subtract_rows)

    # A sibling that is elsewhere, or on another grid, is first summed in the node's own slot.
    sibling_slot = _positions(nodes["node"], nodes["node"] ^ 1)
    sibling_serves = (sibling_slot >= 0) & keeps_grid[sibling_slot]
    return Batch(
        nodes,
        build_start=np.where(subtracts, nodes["sibling_start"], nodes["start"]),
        build_count=np.where(subtracts, sibling_count * ~sibling_serves, count),
        parent_slot=np.where(subtracts, parent_slot, -1),
        sibling_slot=np.where(sibling_serves, sibling_slot, np.arange(len(nodes))),
    )


def _positions(values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each wanted value stands in `values`, or -1."""
    position = np.full(max(values.max(initial=0), wanted.max()) + 1, -1, np.int32)
    position[values] = np.arange(len(values))
    return position[wanted]
