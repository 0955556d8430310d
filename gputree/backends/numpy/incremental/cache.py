"""Searching and splitting a large node by updating the previous fit's work on it.

Only the added and removed rows are read. A node lists its rows in ascending order, so the added
ones come last.
"""

from dataclasses import dataclass, replace

import numpy as np

from gputree.backends.numpy.cart.histogram import Histograms, histogram
from gputree.backends.numpy.cart.partition import Partition, partition
from gputree.backends.numpy.cart.refine import search_own_rows
from gputree.backends.numpy.incremental.cached_bounds import (
    NOTHING_KNOWN,
    BinBounds,
    could_win,
    loosened,
    tightened,
)
from gputree.backends.numpy.incremental.cached_rows import (
    CachedChild,
    CachedMeasurer,
    CachedSplit,
    ChangedChild,
    updated_split,
)
from gputree.backends.numpy.state import Level
from gputree.engine.candidates import Candidates
from gputree.engine.protocols.incremental import NodeChanges
from gputree.engine.thresholds import Batch, Insides
from gputree.ranges import offsets
from gputree.tree import CategoryRoutes

# A node is cached if it has this many times `small_node_rows` for each channel of its sums.
# A smaller one is quick to sum again.
ROWS_PER_CHANNEL = 2
ROW_TYPE = np.dtype(np.int32)


@dataclass
class CachedNode:
    """What one fit leaves of a node for the next."""

    histogram: np.ndarray
    split: CachedSplit | None = None
    bounds: BinBounds = NOTHING_KNOWN

    @property
    def nbytes(self) -> int:
        children = self.split.children if self.split else []
        return self.histogram.nbytes + sum(child.rows.nbytes for child in children)


class IncrementalCache:
    """Stands in for three steps of the CART search, and caches their results.

    `changes` has the previous fit's caches and `kept` this fit's, both by node of the current
    level. `budget` limits the bytes of all that is kept.
    """

    def __init__(self, budget: int) -> None:
        self.changes: dict[int, NodeChanges[CachedNode]] = {}
        self.kept: dict[int, CachedNode] = {}
        self._room = budget

    def histogram(
        self, level: Level, batch: Batch, parents: Histograms | None, draw: range
    ) -> Histograms:
        """Where few rows changed: the cached histogram, plus added rows, minus removed ones."""
        training, nodes, count = level.training, batch.nodes["node"].tolist(), batch.nodes["count"]
        known = {
            slot: changes
            for slot, node in enumerate(nodes)
            if (changes := self.changes.get(node))
            and changes.n_added + len(changes.removed) < count[slot] / 2
        }
        found = histogram(level, _adding_only(batch, known), parents, draw)
        losing = [slot for slot, changes in known.items() if len(changes.removed)]
        if losing:
            n_removed = np.array([len(known[slot].removed) for slot in losing])
            removed = replace(level, rows=np.concatenate([known[slot].removed for slot in losing]))
            own = batch.nodes[losing]
            own["start"], own["count"] = offsets(n_removed), n_removed
            found.sums[losing] -= histogram(removed, Batch.built_whole(own), None, draw).sums
        for slot, changes in known.items():
            found.sums[slot] += changes.cached.histogram

        least = ROWS_PER_CHANNEL * training.tuning.small_node_rows * training.criterion.n_channels
        for slot in np.flatnonzero(count >= least).tolist():
            self._room -= found.sums[slot].nbytes + ROW_TYPE.itemsize * count.item(slot)
            if self._room >= 0:
                self.kept[nodes[slot]] = CachedNode(found.sums[slot].copy())
        return found

    def search(self, level: Level, insides: Insides) -> list[Candidates]:
        """Search only the live bins that the cached bounds do not rule out."""
        if (
            level.training.criterion.name == "poisson"
        ):  # its cuts also need positive sums of targets
            return search_own_rows(level, insides)
        nodes = np.intersect1d(insides.node, list(self.kept)).tolist()
        is_live = np.ones(len(insides.node), bool)
        for node in nodes:
            if changes := self.changes.get(node):
                own, added = np.flatnonzero(insides.node == node), _added(level, node, changes)
                known = loosened(changes.cached.bounds, level, node, added, changes.removed)
                self.kept[node].bounds, is_live[own] = known, could_win(known, insides.at(own))
        insides = insides.at(is_live)
        if found := search_own_rows(level, insides):
            cuts = Candidates.join(found)
            for node in np.intersect1d(insides.node, nodes).tolist():
                bins = insides.at(insides.node == node)
                own_cuts = cuts.at(np.flatnonzero(cuts.node == node))
                self.kept[node].bounds = tightened(self.kept[node].bounds, level, bins, own_cuts)
        return found

    def partition(
        self, level: Level, splits: Candidates, routes: CategoryRoutes
    ) -> tuple[Partition, CachedMeasurer]:
        """Split the nodes. One that splits as before only updates its children's rows."""
        is_ordered = level.training.features.n_levels[splits.feature] == 0
        kept = np.flatnonzero(np.isin(splits.node, list(self.kept)) & is_ordered).tolist()
        known: dict[int, CachedSplit] = {}
        changed: dict[int, ChangedChild] = {}
        for at in kept:
            if found := self._split_as_before(level, splits.at(np.array([at]))):
                known[at], (changed[2 * at], changed[2 * at + 1]) = found
        children, noted = _with_others(level, splits, routes, known), {}
        for at in kept:
            if at not in known:
                rows = (
                    children.rows[children.start[each] :][: children.n_rows[each]]
                    for each in (2 * at, 2 * at + 1)
                )
                own = [CachedChild(each.astype(ROW_TYPE)) for each in rows]
                test = [each.item(at) for each in splits[2:]]
                known[at] = CachedSplit(test, children.high[at], children.has_missing[at], own)
            self.kept[splits.node.item(at)].split = known[at]
            noted[2 * at], noted[2 * at + 1] = known[at].children
        return children, CachedMeasurer(level.training, children, changed, noted)

    def _split_as_before(
        self, level: Level, split: Candidates
    ) -> tuple[CachedSplit, list[ChangedChild]] | None:
        changes = self.changes.get(node := split.node.item())
        earlier = changes.cached.split if changes else None
        if not (changes and earlier and earlier.test == [each.item() for each in split[2:]]):
            return None
        added = _added(level, node, changes)
        return updated_split(level.training, earlier, split, added, changes.removed)


def _added(level: Level, node: int, changes: NodeChanges[CachedNode]) -> np.ndarray:
    end = level.start[node] + level.nodes.count[node]
    return level.rows[end - changes.n_added : end]


def _with_others(
    level: Level, splits: Candidates, routes: CategoryRoutes, known: dict[int, CachedSplit]
) -> Partition:
    """Partition the nodes that are not in `known`, and list the children of all the splits."""
    if not known:
        return partition(level, splits, routes)
    start, n_rows = np.empty((2, len(splits.node), 2), np.intp)
    high, has_missing = np.empty(len(start), level.training.table.dtype), np.empty(len(start), bool)
    own, parts = list(known), [child.rows for each in known.values() for child in each.children]
    sizes = np.array([len(rows) for rows in parts])
    start[own], n_rows[own] = offsets(sizes).reshape(-1, 2), sizes.reshape(-1, 2)
    high[own], has_missing[own] = zip(*(each[1:3] for each in known.values()), strict=True)
    if len(others := np.delete(np.arange(len(start)), own)):
        rest = partition(level, splits.at(others), routes)
        start[others] = rest.start.reshape(-1, 2) + sizes.sum()
        n_rows[others] = rest.n_rows.reshape(-1, 2)
        high[others], has_missing[others] = rest.high, rest.has_missing
        parts.append(rest.rows)
    rows = np.concatenate(parts, dtype=np.intp)
    return Partition(rows, start.ravel(), n_rows.ravel(), high, has_missing)


def _adding_only(batch: Batch, known: dict[int, NodeChanges[CachedNode]]) -> Batch:
    """Change a batch so that its `known` slots sum only their added rows.

    Such a slot no longer holds its node's whole histogram, so its sibling cannot subtract it and is
    summed in full.
    """
    is_known, n_rows = np.zeros(len(batch.nodes), bool), batch.nodes["count"].copy()
    is_known[list(known)], n_rows[list(known)] = True, [each.n_added for each in known.values()]
    is_built = is_known | is_known[batch.sibling_slot]
    end = batch.nodes["start"] + batch.nodes["count"]
    return replace(
        batch,
        build_start=np.where(is_built, end - n_rows, batch.build_start),
        build_count=np.where(is_built, n_rows, batch.build_count),
        parent_slot=np.where(is_built, -1, batch.parent_slot),
    )
