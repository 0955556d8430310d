"""C4.5's pruning: collapsing, pessimistic estimates of error, and raising subtrees."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from gputree.algorithms.multiway.c45 import TOLERANCE
from gputree.algorithms.multiway.prunable_tree import PrunableTree, RowsAtNodes
from gputree.tree import LEAF
from gputree.tree.decision import MAX_COST, least_regrets, predicted_class, regrets
from gputree.tree.multiway import MultiwayTree
from gputree.tree.targets import ClassWeights

LEAST_SAVING = 1e-3  # a subtree stays only if it saves this many training errors
SLACK = 0.1 + TOLERANCE  # the smaller tree wins if its estimated errors are within this

# A call yields its recursive calls to `Pruner.run`, so a deep tree cannot overflow the stack.
Steps = Generator["Steps", None, None]


@dataclass(frozen=True)
class Prices:
    """What errors count for under `costs`, in units of the cheapest mistake."""

    regrets: np.ndarray
    of_unseen_error: np.ndarray  # per predicted class: the mean over the other classes' rows

    @classmethod
    def of(cls, tree: MultiwayTree, costs: np.ndarray | None) -> "Prices | None":
        if costs is None or len(costs) == 1:
            return None
        assert isinstance(tree.targets, ClassWeights)
        relative = regrets(costs)
        relative /= max(relative[relative > 0].min(), relative.max() / MAX_COST)
        others = tree.targets.by_class[0, :, None] * (1 - np.eye(len(costs)))
        return cls(relative, (others * relative).sum(axis=0) / others.sum(axis=0).clip(TOLERANCE))

    def of_leaves(self, by_class: np.ndarray) -> np.ndarray:
        return least_regrets(by_class, self.regrets, 1)

    def pessimistic(self, by_class: np.ndarray, confidence: float) -> np.ndarray:
        """The training errors at their own prices, and those that pessimism adds at the mean."""
        predicted, total = predicted_class(by_class, self.regrets), by_class.sum(axis=1)
        errors = total - by_class[np.arange(len(total)), predicted]
        added = _upper_errors(errors, total, confidence) - errors
        return self.of_leaves(by_class) + added * self.of_unseen_error[predicted]


def collapse(tree: MultiwayTree, prices: Prices | None = None) -> MultiwayTree:
    """Turn the subtrees that save no training errors into leaves."""
    assert isinstance(tree.targets, ClassWeights)
    as_leaf = tree.targets.weight - tree.targets.by_class.max(axis=1)
    if prices:
        as_leaf = prices.of_leaves(tree.targets.by_class)
    below, starts = as_leaf * tree.is_leaf, tree.level_starts
    for start, end in zip(starts[-2:0:-1], starts[:1:-1], strict=True):
        np.add.at(below, tree.parent[start:end], below[start:end].copy())
    return tree.pruned(below < as_leaf - LEAST_SAVING)


def pessimistic_errors(by_class: np.ndarray, confidence: float) -> np.ndarray:
    """Return each leaf's estimated errors: the upper bound of Wilson's interval.

    With no errors the exact binomial bound is used, and below one error it is interpolated.
    """
    total = by_class.sum(axis=1)
    return _upper_errors(total - by_class.max(axis=1), total, confidence)


def _upper_errors(errors: np.ndarray, total: np.ndarray, confidence: float) -> np.ndarray:
    weight = np.maximum(total, TOLERANCE)
    counted, z = np.maximum(errors, 1), -ndtri(confidence)
    rate = np.minimum((counted + 0.5) / weight, 1)
    spread = z * np.sqrt(weight * rate * (1 - rate) + z * z / 4)
    bound = (counted + 0.5 + z * z / 2 + spread) / (1 + z * z / weight)
    added = np.where(rate == 1, np.maximum(weight - counted, 0), bound - counted)
    with_none = -weight * np.expm1(np.log(confidence) / weight)
    added = np.where(errors < 1, with_none + errors * (added - with_none), added)
    return (errors + added) * (total >= TOLERANCE)


@dataclass(frozen=True)
class Pruner:
    """Each call takes many subtrees at once, with the rows that reach their roots."""

    tree: PrunableTree
    confidence: float
    raises: bool
    prices: Prices | None = None

    def run(self) -> None:
        calls = [self._prune(np.zeros(1, np.intp), self.tree.all_rows())]
        while calls:
            if (call := next(calls[-1], None)) is None:
                calls.pop()
            else:
                calls.append(call)

    def _errors(self, by_class: np.ndarray) -> np.ndarray:
        if self.prices:
            return self.prices.pessimistic(by_class, self.confidence)
        return pessimistic_errors(by_class, self.confidence)

    def _prune(self, tests: np.ndarray, rows: RowsAtNodes) -> Steps:
        tree, parts = self.tree, []
        for onward in tree.step(rows):
            children = tree.recount(onward)
            parts.append(children)
            tree.nodes["errors"][children] = self._errors(tree.by_class[children])
            if len(lower := children.compress(tree.is_test(children))):
                onward = onward.where(tree.is_test(onward.node))
                yield self._prune(lower, onward)
        children = np.concatenate(parts)
        slot = tree.slots(tests, tree.nodes["parent"].take(children))
        as_leaf = self._errors(tree.by_class[tests])
        as_tree = np.bincount(slot, tree.nodes["errors"].take(children))
        largest = self._largest(children, slot, len(tests))

        # Raising a leaf would give the same as pruning.
        as_raised = np.full(len(tests), np.inf)
        if self.raises and len(tried := np.flatnonzero(tree.is_test(largest))):
            as_raised[tried] = self._errors_if_raised(tests[tried], largest[tried], rows)
        is_cut = as_leaf <= np.minimum(as_tree, as_raised) + SLACK
        is_raised = ~is_cut & (as_raised <= as_tree + SLACK)
        tree.nodes["errors"][tests] = np.where(is_cut, as_leaf, as_tree)
        tree.nodes["feature"][tests[is_cut]] = LEAF
        tree.detach(children.compress((is_cut | is_raised).take(slot)))
        if is_raised.any():
            tree.copy_tests(largest[is_raised], tests[is_raised])
            rows = rows.where(is_raised.take(tree.slots(tests, rows.node)))
            yield self._prune(tests[is_raised], rows)

    def _largest(self, children: np.ndarray, slot: np.ndarray, n_tests: int) -> np.ndarray:
        """The last of each test's heaviest children."""
        weight, heaviest = self.tree.by_class[children].sum(axis=1), np.zeros(n_tests)
        np.maximum.at(heaviest, slot, weight)
        tied = np.flatnonzero(weight >= heaviest.take(slot) - TOLERANCE)
        last = np.zeros(n_tests, np.int64)
        ranked = self.tree.nodes["rank"].take(children) << 32 | children
        np.maximum.at(last, slot.take(tied), ranked.take(tied))
        return last & 0xFFFFFFFF

    def _errors_if_raised(
        self, tests: np.ndarray, largest: np.ndarray, rows: RowsAtNodes
    ) -> np.ndarray:
        """Estimate the errors of each largest child's subtree if it took all its parent's rows."""
        tree = self.tree
        slot = tree.slots(tests, rows.node)
        # If no row is shared, the child's own rows stay where they are: only the others move.
        moves, keeps_own = slot >= 0, not tree.has_missing
        if keeps_own:
            moves &= tree.children_of(rows) != largest.take(slot)
        errors = tree.nodes["errors"].take(largest) * keeps_own
        tree.nodes["owner"][largest] = np.arange(len(tests))
        start = RowsAtNodes(largest.take(slot), rows.row, rows.weight).where(moves)
        for leaves, by_class in self._arrivals(start):
            before = tree.by_class[leaves] * keeps_own
            change = self._errors(before + by_class) - tree.nodes["errors"].take(leaves) * keeps_own
            errors += np.bincount(tree.nodes["owner"].take(leaves), change, len(tests))
        return errors

    def _arrivals(self, start: RowsAtNodes) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Send rows to their leaves. Yields leaves, each once, with their weights by class."""
        tree, waiting, arrived = self.tree, [self.tree.step(start)], list[RowsAtNodes]()
        while waiting:
            onward = next(waiting[-1], None)
            if onward is None:
                waiting.pop()
            else:
                goes_on = tree.is_test(onward.node)
                arrived.append(onward.where(~goes_on))
                if goes_on.any():
                    waiting.append(tree.step(onward.where(goes_on)))
            if arrived and (not waiting or sum(len(each.row) for each in arrived) > tree.max_rows):
                yield tree.count(RowsAtNodes(*map(np.concatenate, zip(*arrived, strict=True))))
                arrived.clear()
