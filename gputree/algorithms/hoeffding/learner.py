"""The loop that sends a stream's rows to their leaves, counts them, and splits."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from gputree.algorithms.hoeffding import tree_updates
from gputree.algorithms.hoeffding.budget import Budget
from gputree.algorithms.hoeffding.histograms import Histograms, StreamRows
from gputree.algorithms.hoeffding.journal import Journal
from gputree.algorithms.hoeffding.splits import Rules, Splits, judge
from gputree.engine.protocols.backend import Backend
from gputree.engine.protocols.hoeffding import n_places
from gputree.ranges import offsets, slices, spans
from gputree.tree import Tree

NO_SLOT = -1
JUDGED_SUMS_AT_ONCE = 1 << 17
MIN_REVIEW_ROWS, REVIEW_ROWS_PER_SLOT = 1 << 12, 64
TRAFFIC_KEPT = 0.75  # the share of a leaf's `traffic` that is left after each review
HOLDERS_ADVANTAGE = 2  # favours leaves that have a histogram, since losing it loses their counts


@dataclass
class Growth:
    """All that is kept between batches. Only `histograms` is ever written in place."""

    tree: Tree
    slot: np.ndarray  # per node: the number of its histogram, or NO_SLOT
    traffic: np.ndarray  # per node: recent rows
    histograms: Histograms
    n_levels: np.ndarray
    n_unreviewed: int = 0
    is_weighted: bool = False

    @classmethod
    def start(cls, n_levels: np.ndarray, n_classes: int, criterion: str) -> Self:
        tree = tree_updates.lone_leaf(len(n_levels), n_classes, criterion)
        histograms = Histograms.blank(0, len(n_levels), n_places(n_levels), n_classes)
        return cls(tree, np.full(1, NO_SLOT), np.zeros(1), histograms, n_levels)


class Queues(NamedTuple):
    """The rows that wait at each leaf that has any, in the order of the stream."""

    row: np.ndarray  # one queue after another, with gaps where rows have been taken
    leaf: np.ndarray  # ascending
    first: np.ndarray  # per leaf: where its queue begins in `row`
    length: np.ndarray

    def rows_of(self, chosen: np.ndarray | slice, count: np.ndarray) -> np.ndarray:
        """The first `count` rows of each chosen queue."""
        return self.row.take(spans(self.first[chosen], count))

    def after(self, taken: np.ndarray) -> "Queues":
        left = (taken < self.length).nonzero()[0]
        first, count = self.first + taken, self.length - taken
        return Queues(self.row, self.leaf[left], first[left], count[left])


class Learner:
    """Does the work of one `partial_fit`. Undoing the journal restores the `growth` given."""

    def __init__(
        self, growth: Growth, rules: Rules, budget: Budget, backend: Backend, journal: Journal
    ) -> None:
        tree = growth.tree
        if not tree.cuts_at_low:  # an edge is itself the threshold, whatever `high` is
            tree = replace(tree, cuts_at_low=True)
        if tree.targets.criterion != rules.criterion:
            tree = replace(tree, targets=replace(tree.targets, criterion=rules.criterion))
        self.growth = replace(growth, tree=tree, traffic=growth.traffic.copy())
        self.rules, self.budget, self.backend, self.journal = rules, budget, backend, journal
        self.n_slots = 0

    def widen(
        self,
        n_levels: np.ndarray,
        level_places: dict[int, np.ndarray],
        n_classes: int,
        class_places: np.ndarray,
    ) -> None:
        """Make room, within the budget, for this batch's categories and classes."""
        own = self.growth
        self.n_slots = self.budget.n_slots(own.tree, n_levels, n_classes)
        if len(own.histograms) > self.n_slots or self.n_slots > len(own.histograms) == 0:
            self._review()
        has_new_levels = bool(level_places) or (n_levels != own.n_levels).any()
        if has_new_levels or n_classes > len(class_places):
            moves = level_places, n_classes, class_places
            own.histograms = own.histograms.widened(own.n_levels, n_levels, *moves)
            own.tree, own.n_levels = tree_updates.widened(own.tree, *moves), n_levels

    def learn(self, rows: StreamRows) -> None:
        own, start = self.growth, 0
        own.is_weighted |= bool((rows.weight != 1).any())
        while start < len(rows.table):
            period = max(MIN_REVIEW_ROWS, REVIEW_ROWS_PER_SLOT * self.n_slots)
            end = min(start + max(period - own.n_unreviewed, 1), len(rows.table))
            self._learn_in_rounds(StreamRows(*(each[start:end] for each in rows)))
            own.tree, own.n_unreviewed = (
                tree_updates.with_tests_summed(own.tree),
                own.n_unreviewed + end - start,
            )
            if own.n_unreviewed >= period:
                self._review()
                own.traffic, own.n_unreviewed = own.traffic * TRAFFIC_KEPT, 0
            start = end

    def _learn_in_rounds(self, rows: StreamRows) -> None:
        """In a round, each leaf takes its rows up to its next decision, as if one at a time."""
        queues = self._queues(rows.table, np.arange(len(rows.table)))
        while len(queues.leaf):
            n_nodes = self.growth.tree.node_count
            queues = queues.after(self._round(queues, rows))
            if self.growth.tree.node_count > n_nodes and len(queues.leaf):
                waiting = queues.rows_of(slice(None), queues.length)
                queues = self._queues(rows.table.take(waiting, axis=0), waiting)

    def _queues(self, table: np.ndarray, row: np.ndarray) -> Queues:
        """Send rows to their leaves. `row` has the number of each row of `table`."""
        keys = self.backend.predict(self.growth.tree, table, None).astype(np.int64) << 32 | row
        keys.sort()
        count = np.bincount(keys >> 32)
        leaf = count.nonzero()[0]
        return Queues(keys & 0xFFFFFFFF, leaf, offsets(count)[leaf], count[leaf])

    def _round(self, queues: Queues, rows: StreamRows) -> np.ndarray:
        """Let each leaf take rows up to its next decision. Returns how many each took."""
        own, histograms, grace = self.growth, self.growth.histograms, self.rules.grace_period
        leaf, taken = queues.leaf, queues.length.copy()
        active = (own.slot[leaf] != NO_SLOT).nonzero()[0]
        slot, heaviest = own.slot[leaf[active]], 1.0
        if own.is_weighted:
            weights = rows.weight[queues.rows_of(slice(None), taken)]
            heaviest = np.maximum.reduceat(weights, offsets(taken))[active]
        histograms.clear(self.journal, slot[histograms.would_overflow(slot, heaviest)])
        taken[active] = np.minimum(taken[active], histograms.room(slot, grace))
        row = queues.rows_of(slice(None), taken)
        own.tree = tree_updates.with_rows(
            own.tree, leaf, taken, rows.label.take(row), rows.weight.take(row)
        )
        own.traffic[leaf] += taken
        is_counting = histograms.is_counting[slot]

        def share_of(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, StreamRows, np.ndarray]:
            count = taken[active[chosen]]
            theirs = row if len(count) == len(leaf) else queues.rows_of(active[chosen], count)
            return slot[chosen], count, rows.take(theirs), own.n_levels

        if not is_counting.all():
            histograms.sample(self.journal, *share_of(~is_counting), grace)
        if is_counting.any():
            histograms.count(self.journal, *share_of(is_counting), self.backend)
        is_due = is_counting & (histograms.n_rows[slot] >= histograms.due[slot])
        if len(due := active[is_due]):
            self._look_at(leaf[due], rows.table[queues.row[queues.first[due] + taken[due] - 1]])
        return taken

    def _look_at(self, leaf: np.ndarray, latest: np.ndarray) -> None:
        """Judge these leaves, and split those that the bound and the budget allow.

        `latest` has each leaf's latest row.
        """
        own, at_once = self.growth, JUDGED_SUMS_AT_ONCE // self.growth.histograms.sums[0].size
        # From the last leaves back, since a split renumbers only the nodes after it.
        for part in slices(len(leaf), at_once)[::-1]:
            histograms, slot = own.histograms, own.slot[leaf[part]]
            if not self.n_slots:  # the tree has just become full
                return
            splits, is_proven, is_stuck = judge(
                histograms, slot, own.n_levels, self.rules, self.backend
            )
            is_proven = self._affordable(splits, is_proven & self._may_grow(leaf[part]))
            goes_on = ~is_proven & ~is_stuck
            histograms.follow_drift(
                self.journal, slot[goes_on], latest[part][goes_on], own.n_levels
            )
            self.journal.write(histograms.due, slot, self.rules.next_look(histograms.n_rows[slot]))
            histograms.clear(self.journal, slot[~goes_on])
            if is_proven.any():
                self._split(leaf[part][is_proven], splits.kept(is_proven))

    @property
    def _n_classes(self) -> int:
        return self.growth.histograms.sums.shape[2]

    def _affordable(self, splits: Splits, is_wanted: np.ndarray) -> np.ndarray:
        if not is_wanted.any():
            return is_wanted
        n_routes = np.bincount(splits.routes.node, minlength=len(is_wanted))
        cost = self.budget.cost_of(2, self._n_classes, n_routes > 0, n_routes) * is_wanted
        return is_wanted & (
            cost.cumsum() <= self.budget.tree_room(self.growth.tree, self._n_classes)
        )

    def _may_grow(self, node: np.ndarray) -> np.ndarray:
        tree, max_depth = self.growth.tree, self.rules.max_depth
        if max_depth is None or max_depth > tree.max_depth:
            return np.ones(len(node), bool)
        return node < tree.level_starts[max_depth]

    def _split(self, leaf: np.ndarray, splits: Splits) -> None:
        own = self.growth
        own.slot = own.slot.copy()
        own.slot[leaf] = NO_SLOT
        own.tree, source, children = tree_updates.with_splits(
            own.tree, leaf, splits, own.is_weighted
        )
        own.slot, own.traffic = own.slot[source], own.traffic[source]
        n_rows = own.tree.n_node_samples[children].reshape(-1, 2)
        own.traffic[children] *= (n_rows / n_rows.sum(axis=1, keepdims=True)).ravel()
        self.n_slots = self.budget.n_slots(own.tree, own.n_levels, self._n_classes)
        if self.n_slots:
            self._give_slots(self._by_promise(children))
        else:
            self._review()

    def _by_promise(self, leaf: np.ndarray) -> np.ndarray:
        """Return the leaves that may grow, first those that now get the most rows wrong."""
        own, leaf = self.growth, leaf[self._may_grow(leaf)]
        by_class = tree_updates.class_weights(own.tree)[leaf]
        error = np.nan_to_num(1 - by_class.max(axis=1) / by_class.sum(axis=1))
        advantage = np.where(own.slot[leaf] == NO_SLOT, 1, HOLDERS_ADVANTAGE)
        return leaf[np.argsort(-own.traffic[leaf] * error * advantage, kind="stable")]

    def _review(self) -> None:
        """Move the histograms to the leaves that promise most."""
        own = self.growth
        chosen = self._by_promise(np.flatnonzero(own.tree.is_leaf))[: self.n_slots]
        before, own.slot = own.slot, np.full(len(own.slot), NO_SLOT)
        holders = chosen[before[chosen] != NO_SLOT]
        if len(own.histograms) > self.n_slots:
            own.histograms = own.histograms.packed(before[holders], self.n_slots)
            own.slot[holders] = np.arange(len(holders))
        else:
            own.slot[holders] = before[holders]
            own.histograms.clear(self.journal, before[before != own.slot])
        self._give_slots(chosen[before[chosen] == NO_SLOT])

    def _give_slots(self, leaf: np.ndarray) -> None:
        """Give these leaves histograms, in order, while the budget lasts.

        It writes to `growth.slot`, which must already be this call's own copy.
        """
        own, n_held = self.growth, len(self.growth.histograms)
        taken = own.slot[own.slot != NO_SLOT]
        if n_held < min(len(taken) + len(leaf), self.n_slots):
            size = min(max(len(taken) + len(leaf), 2 * n_held), self.n_slots)
            own.histograms = own.histograms.packed(np.arange(n_held), size)
        free = np.delete(np.arange(len(own.histograms)), taken)[: len(leaf)]
        own.slot[leaf[: len(free)]] = free
