"""The fitted tree: flat arrays with one entry per node, numbered level by level."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import ClassVar, NamedTuple, Self

import numpy as np

from gputree.ranges import spans
from gputree.tree.cache import Cache
from gputree.tree.chance import charged_share, class_impurity, fewest_on_a_side
from gputree.tree.parts import OptionalParts
from gputree.tree.targets import Arrays, ClassWeights, TargetMoments, derived

LEAF = -2  # `feature` and `threshold` of a leaf, as in scikit-learn
NO_CHILD = -1
NONE_MISSING = -1  # `missing_seen` of a test that met no missing value in training


def thresholds_as(thresholds: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Thresholds that route values of this float type exactly as the float64 ones do."""
    with np.errstate(over="ignore", under="ignore"):
        rounded = thresholds.astype(dtype)
        return np.where(rounded > thresholds, np.nextafter(rounded, -np.inf), rounded)


class Cut(NamedTuple):
    """A threshold, and the training values on either side of it."""

    low: np.floating
    high: np.floating
    threshold: float


@dataclass(eq=False, repr=False)
class CategoryRoutes(Arrays):
    """The child for each category that a test on an unordered column met in training."""

    keys: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))  # sorted; see `key_of`
    child: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))

    @staticmethod
    def key_of(node: np.ndarray, category: np.ndarray) -> np.ndarray:
        return (node.astype(np.int64) << 32) + category.astype(np.int64)

    @property
    def node(self) -> np.ndarray:
        return self.keys >> 32

    @property
    def category(self) -> np.ndarray:
        return self.keys & 0xFFFFFFFF

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        """For parts that number their nodes alike."""
        keys = np.concatenate([part.keys for part in parts])
        order = keys.argsort(kind="stable")
        return cls(keys.take(order), np.concatenate([part.child for part in parts]).take(order))

    @classmethod
    def concatenate(cls, parts: Sequence[Self], first_nodes: np.ndarray) -> Self:
        """For parts whose nodes are numbered one after another, each from its first node."""
        keys = [part.keys + (first << 32) for part, first in zip(parts, first_nodes, strict=True)]
        return cls(np.concatenate(keys), np.concatenate([part.child for part in parts]))

    def take(self, nodes: np.ndarray) -> Self:
        """The routes of these nodes, each numbered by its place among them."""
        if not len(self.keys):
            return self
        start, end = self.keys.searchsorted(np.add.outer((0, 1), nodes) << 32)
        at, new_node = spans(start, end - start), np.arange(len(nodes)).repeat(end - start)
        return replace(
            self, keys=self.key_of(new_node, self.keys[at] & 0xFFFFFFFF), child=self.child[at]
        )

    def renumbered(self, new_node: np.ndarray) -> "CategoryRoutes":
        """Give each node its new number, or drop its routes if that is negative."""
        node = new_node.take(self.node)
        kept = np.flatnonzero(node >= 0)
        return CategoryRoutes(self.key_of(node[kept], self.category[kept]), self.child[kept])

    def children(
        self, node: np.ndarray, category: np.ndarray, default: np.ndarray | int
    ) -> np.ndarray:
        """The child for each pair of node and category; `default` where it has no route."""
        wanted = self.key_of(node, category)
        at = np.minimum(self.keys.searchsorted(wanted), len(self.keys) - 1)
        return np.where(self.keys.take(at) == wanted, self.child.take(at), default)


@dataclass(eq=False, repr=False)
class Tree(Arrays, OptionalParts):
    """A node's children are consecutive. A value up to `threshold` takes the first.

    `low` and `high` lie on either side of the cut, with no training value of the node between
    them. `high` is infinite where the test only asks whether the value is missing. Both are 0 in
    leaves, and in tests that `categories` decides.
    """

    n_features: int
    n_children: np.ndarray
    feature: np.ndarray
    low: np.ndarray
    high: np.ndarray
    missing_seen: np.ndarray  # the child that missing training values took, or NONE_MISSING
    n_node_samples: np.ndarray
    targets: ClassWeights | TargetMoments
    categories: CategoryRoutes = field(default_factory=CategoryRoutes)
    cuts_at_low: bool = False  # `low` is itself the threshold, rather than the middle
    level_weight: float = 0.0  # what each level of a set was charged: see gputree/tree/chance.py

    # The fields with an entry for each node: flat arrays, and records that have their own `take`.
    _PER_NODE: ClassVar[tuple[str, ...]] = (
        *("n_children", "feature", "low", "high", "missing_seen", "n_node_samples"),
        *("targets", "categories"),
    )

    @property
    def node_count(self) -> int:
        return len(self.feature)

    @derived
    def is_leaf(self) -> np.ndarray:
        return self.n_children == 0

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.is_leaf))

    @derived
    def first_child(self) -> np.ndarray:
        """A leaf has one too: the number that its first child would have had."""
        return np.cumsum(self.n_children, dtype=np.intp) - self.n_children + 1

    @derived
    def parent(self) -> np.ndarray:
        """The root's parent is NO_CHILD."""
        return np.append(NO_CHILD, np.arange(self.node_count).repeat(self.n_children))

    @cached_property
    def level_starts(self) -> list[int]:
        """The first node of each depth, and then `node_count`."""
        starts = [0]
        while starts[-1] < self.node_count:
            starts.append(int(self.first_child[starts[-1]]))
        return starts

    @cached_property
    def max_depth(self) -> int:
        return len(self.level_starts) - 2

    @derived
    def is_categorical(self) -> np.ndarray:
        found = np.zeros(self.node_count, bool)
        found[self.categories.node] = True
        return found

    @derived
    def is_oblique(self) -> np.ndarray:
        """Whether each node tests a weighted sum, rather than one column."""
        return np.zeros(self.node_count, bool)

    @derived
    def threshold(self) -> np.ndarray:
        threshold = np.where(self.is_leaf, LEAF, self.threshold_between(self.low, self.high))
        threshold[self.categories.node] = np.nan
        return threshold

    def threshold_between(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        low, high = low.astype(np.float64), high.astype(np.float64)
        middle = low / 2 + high / 2
        # Between neighbouring floats the middle can round up to `high`.
        separates = (low <= middle) & (middle < high) & (not self.cuts_at_low) | np.isinf(high)
        return np.where(separates, middle, low)

    def cuts_at(self, test: int) -> Iterator[Cut]:
        """The thresholds of one test on an ordered column, from the lowest up."""
        if self.high[test] != np.inf:
            yield Cut(self.low[test], self.high[test], self.threshold.item(test))

    def cuts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The feature, `low` and `high` of all thresholds. Skip entries with a negative feature."""
        return self.feature, self.low, self.high

    def with_cuts(self, low: np.ndarray, high: np.ndarray) -> Self:
        """The tree with new values for the `low` and `high` that `cuts` returned."""
        return replace(self, low=low, high=high)

    def _heavier_child(self, tests: np.ndarray) -> np.ndarray:
        left = self.first_child[tests]
        return self.targets.weight[left] <= self.targets.weight[left + 1]

    @derived
    def missing_child(self) -> np.ndarray:
        """The child that a missing value takes: as in training, or else the heavier one."""
        child = self.missing_seen.astype(np.int8)
        unseen = np.flatnonzero((child == NONE_MISSING) & ~self.is_leaf)
        child[unseen] = self._heavier_child(unseen)
        return child

    @derived
    def unseen_child(self) -> np.ndarray:
        """The child for a category that a test never met: the heavier of those with categories."""
        child = np.zeros(self.node_count, np.int8)
        child[self.categories.node[self.categories.child > 0]] = 1
        tests = np.flatnonzero(child)
        child[tests] = self._heavier_child(tests)
        return child

    @derived
    def share(self) -> np.ndarray:
        """Each node's part of its own and its siblings' weight."""
        weight, parent = self.targets.weight[1:], self.parent[1:]
        return np.append(1.0, weight / np.bincount(parent, weight).take(parent))

    @cached_property
    def cache(self) -> Cache:
        """Where backends and estimators keep the forms of this tree that they predict with."""
        return Cache()

    def take(self, nodes: np.ndarray) -> Self:
        """The tree that has these nodes, in this order. See tree/level_order.py."""
        parts = {name: getattr(self, name) for name in self._PER_NODE}
        taken = {name: part.take(nodes) for name, part in parts.items() if part is not None}
        return replace(self, **taken)

    @property
    def costs(self) -> np.ndarray | None:
        """What decides a classifier's classes, if not their probabilities alone."""
        return self.targets.costs if isinstance(self.targets, ClassWeights) else None

    def with_costs(self, costs: np.ndarray | None) -> Self:
        if costs is self.costs or not isinstance(self.targets, ClassWeights):
            return self
        return replace(self, targets=replace(self.targets, costs=costs))

    def pruned(self, keeps_test: np.ndarray) -> Self:
        """The tree with every node that does not keep its test turned into a leaf."""
        is_test = keeps_test & ~self.is_leaf
        is_kept = np.ones(self.node_count, bool)
        for start, end in pairwise(self.level_starts[1:]):
            is_kept[start:end] = is_test[self.parent[start:end]]
            is_test[start:end] &= is_kept[start:end]
        return self.take(np.flatnonzero(is_kept)).with_leaves_at(~is_test[is_kept])

    def with_leaves_at(self, is_leaf: np.ndarray) -> Self:
        """Clear the tests of these nodes, whose children must be gone already."""

        def cleared(values: np.ndarray, in_leaves: int) -> np.ndarray:
            return np.where(is_leaf, values.dtype.type(in_leaves), values)

        return replace(
            self,
            n_children=cleared(self.n_children, 0),
            feature=cleared(self.feature, LEAF),
            low=cleared(self.low, 0),
            high=cleared(self.high, 0),
            missing_seen=cleared(self.missing_seen, NONE_MISSING),
            categories=self.categories.renumbered(np.where(is_leaf, -1, np.arange(len(is_leaf)))),
        )

    def chance_gains(self) -> np.ndarray:
        """The gain that `category_penalty` took off each test, per unit of the root's weight."""
        gains, targets = np.zeros(self.node_count), self.targets
        if not self.level_weight:
            return gains
        node, child = self.categories.node, self.categories.child
        tests, first, n_levels = np.unique(node, return_index=True, return_counts=True)
        # A set is free if it is a cut in the levels' own order (with missing values last), so that
        # no level goes left after one that went right, and if it leaves enough levels on each side.
        following = np.roll(child, -1)
        following[first + n_levels - 1] = self.missing_seen[tests] != 0
        turns_back = np.isin(tests, node[child > following])
        n_right = np.add.reduceat(child, first) + (self.missing_seen[tests] == 1)
        n_levels += self.missing_seen[tests] != NONE_MISSING
        is_lopsided = np.minimum(n_right, n_levels - n_right) < fewest_on_a_side(n_levels)
        n_levels *= turns_back | is_lopsided
        own = targets.take(tests)
        impurity: np.ndarray | float = own.impurity
        if isinstance(own, ClassWeights):
            impurity = class_impurity(own.criterion, own.by_class / own.weight[:, None])
            if own.criterion == "gini":  # several outputs may average to less
                impurity = np.minimum(impurity, own.impurity)
        share = charged_share(self.level_weight, n_levels, own.weight)
        gains[tests] = share * impurity * (own.weight / targets.weight[0])
        return gains

    def compute_feature_importances(self, normalize: bool = True) -> np.ndarray:
        """Each feature's drop in impurity beyond chance, by default as a share of the tree's."""
        risk = self.targets.weight / self.targets.weight[0] * self.targets.impurity
        tests = np.flatnonzero(~self.is_leaf)
        if not len(tests):
            return np.zeros(self.n_features)
        drop = risk[tests] - np.add.reduceat(risk, self.first_child[tests])
        totals = self._by_feature(tests, np.maximum(drop - self.chance_gains()[tests], 0))
        return totals / totals.sum() if normalize and totals.any() else totals

    def _by_feature(self, tests: np.ndarray, amount: np.ndarray) -> np.ndarray:
        """Credit each test's amount to the feature that it reads."""
        return np.bincount(self.feature[tests], amount, minlength=self.n_features)

    # The rest of scikit-learn's documented `tree_` attributes.

    @derived
    def children_left(self) -> np.ndarray:
        return np.where(self.is_leaf, NO_CHILD, self.first_child)

    @derived
    def children_right(self) -> np.ndarray:
        return np.where(self.is_leaf, NO_CHILD, self.first_child + self.n_children - 1)

    @derived
    def missing_go_to_left(self) -> np.ndarray:
        return (self.missing_child == 0).view(np.uint8)

    @property
    def impurity(self) -> np.ndarray:
        return self.targets.impurity

    @property
    def weighted_n_node_samples(self) -> np.ndarray:
        return self.targets.weight

    @property
    def n_classes(self) -> np.ndarray:
        if isinstance(self.targets, ClassWeights):
            return np.array(self.targets.n_classes)
        return np.ones(self.targets.value.shape[1], np.intp)

    @property
    def n_outputs(self) -> int:
        return len(self.n_classes)

    @property
    def max_n_classes(self) -> int:
        return int(self.n_classes.max())

    @property
    def capacity(self) -> int:
        return self.node_count

    @derived
    def value(self) -> np.ndarray:
        """Shaped (nodes, outputs, most classes of any output)."""
        value = np.zeros((self.node_count, self.n_outputs, self.max_n_classes))
        value[:, np.arange(self.max_n_classes) < self.n_classes[:, None]] = self.targets.value
        return value

    def compute_node_depths(self) -> np.ndarray:
        """The root has depth 1."""
        return np.arange(1, self.max_depth + 2).repeat(np.diff(self.level_starts))
