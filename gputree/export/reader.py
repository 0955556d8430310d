"""A fitted tree's nodes in words, for every export that people read."""

import math
from collections.abc import Sequence
from functools import cached_property
from numbers import Integral
from typing import NamedTuple

import numpy as np

from gputree.export import wording
from gputree.export.branches import Branch, branches
from gputree.export.conditions import OR_MISSING, ColumnWords
from gputree.export.equations import EffectWords, LeafWords, SumWords, leaf_words, sum_words
from gputree.export.fitted import ClassNames, FittedModel, column_names, single_tree, weighted_nodes
from gputree.schema import CategoryColumn
from gputree.tree import NO_CHILD, NONE_MISSING, Tree
from gputree.tree.targets import ClassWeights

# Beyond this ratio of the squares between groups to those within, the latter are mostly rounding,
# so F and p are only bounds.
_PERFECT_SPLIT = 1e12
STOPPING_LEGEND = "A value that no branch takes gets the prediction of the test's rows together."


class Surprises(NamedTuple):
    """The branches, as (test, child), that some given rows took with these kinds of value."""

    missing: set[tuple[int, int]]
    unseen: set[tuple[int, int]]


class TreeReader:
    """All that it returns is plain text on one line, which the caller escapes as it must.

    `class_names` holds a list for each output, and is empty for a regression. Thresholds are
    rounded slightly, unless `exact_thresholds`. `decimals` rounds predicted values and weights.

    With `as_trained`, a branch leaves unsaid the missing values and new categories that would take
    it but did not in training, unless they are among `surprises`.
    """

    def __init__(
        self,
        model: FittedModel,
        feature_names: Sequence[str] | None = None,
        class_names: ClassNames | None = None,
        max_categories: int | None = 12,
        decimals: int | None = None,
        exact_thresholds: bool = False,
        as_trained: bool = False,
    ) -> None:
        self.tree: Tree = single_tree(model)
        check_counts(0, decimals=decimals)
        check_counts(1, max_categories=max_categories)
        self.names = shown_features(model, feature_names)
        self.is_classifier = isinstance(self.tree.targets, ClassWeights)
        self.class_names = shown_classes(model, class_names) if self.is_classifier else []
        self.as_trained, self.surprises = as_trained, Surprises(set(), set())
        style = max_categories, self.tree.is_multiway, exact_thresholds
        self.columns = [
            ColumnWords(name, column, *style, uses_equals=as_trained)
            for name, column in zip(self.names, model.schema_.columns, strict=True)
        ]
        self._decimals, self._is_exact = decimals, exact_thresholds
        self._sums: dict[int, SumWords] = {}
        terms = self.tree.effect_terms
        self.effects = {at: EffectWords(self.columns[at], own) for at, (own, _) in terms.items()}

    def tested(self, node: int) -> ColumnWords:
        """The column or the sum that a test compares."""
        tree = self.tree
        if tree.terms is None or not tree.is_oblique[node]:
            return self.columns[tree.feature.item(node)]
        if node not in self._sums:
            self._sums[node] = sum_words(tree, tree.terms, node, self.names, self._is_exact)
        return self._sums[node]

    def test_name(self, node: int) -> str:
        return self.tested(node).name

    def linear_leaf(self, node: int) -> LeafWords | None:
        if self.tree.models and self.tree.is_leaf[node]:
            return leaf_words(self.tree, self.tree.models, node, self.names, self._is_exact)
        return None

    def branches(self, node: int) -> list[tuple[int, str]]:
        """Each child of a test, with the words that follow `test_name`.

        The last entry is the node itself if some values stop there.
        """
        return [(branch.node, self.words(node, branch)) for branch in self.told_branches(node)]

    def told_branches(self, node: int) -> list[Branch]:
        told = (self.as_told(node, branch) for branch in branches(self.tree, node))
        return [
            branch
            for branch in told
            if branch.node != node or branch.condition.takes_known or branch.condition.takes_missing
        ]

    def as_told(self, node: int, branch: Branch) -> Branch:
        """The branch without the values that `as_trained` leaves unsaid."""
        if not self.as_trained:
            return branch
        (child, condition), words = branch, self.tested(node)
        if not self.met_missing(node) and (node, child) not in self.surprises.missing:
            condition = condition._replace(takes_missing=False)
        if condition.excludes and (node, child) not in self.surprises.unseen:
            assert isinstance(words.column, CategoryColumn)
            met = condition.categories or frozenset()
            if child == node and len(met) >= len(words.column.levels):
                condition = condition._replace(takes_known=False)
            elif child != node and words.has_two_levels and len(met) == 1:
                condition = condition._replace(categories=frozenset({0, 1}) - met, excludes=False)
        return Branch(child, condition)

    def words(self, node: int, branch: Branch) -> str:
        """What follows `test_name` for one of the node's branches."""
        condition = branch.condition
        if branch.node == node and condition.takes_known:
            other = "is anything else" if self.as_trained else "is unseen"
            return other + OR_MISSING * condition.takes_missing
        return self.tested(node).after_name(condition)

    def phrase(self, node: int, branch: Branch) -> str:
        """One of the node's branches, with the column's name."""
        if branch.node == node:
            return f"{self.test_name(node)} {self.words(node, branch)}"
        return self.tested(node).with_name(branch.condition)

    def met_missing(self, node: int) -> bool:
        """Whether training chose a branch of this test for missing values."""
        return self.tree.missing_seen.item(node) != NONE_MISSING

    def missing_note(self, node: int) -> str:
        """To follow "Missing values"; empty for a leaf that reads no column."""
        tree = self.tree
        if tree.is_leaf[node]:
            leaf = self.linear_leaf(node)
            return f"are taken as {', '.join(leaf.fills.values())}" if leaf and leaf.fills else ""
        if tree.shares_missing:
            return "go down every branch, in proportion to its weight"
        if (child := tree.missing_child.item(node)) == NO_CHILD:
            return "stop here (training had none)"
        condition = self.told_branches(node)[child].condition._replace(takes_missing=False)
        if not condition.takes_known:
            return "have a branch of their own"
        taken = f"go with {self.tested(node).with_name(condition)}"
        return taken if self.met_missing(node) else f"{taken} (training had none)"

    def unseen_note(self, node: int) -> str:
        """To follow "New categories"; empty unless the test reads an unordered column."""
        if not self.tree.is_categorical[node]:
            return ""
        if (child := self.tree.unseen_child.item(node)) == NO_CHILD:
            return "stop here"
        condition = self.told_branches(node)[child].condition._replace(takes_missing=False)
        return f"go with {self.tested(node).with_name(condition)}"

    def prediction(self, node: int) -> str:
        leaf = self.linear_leaf(node)
        return leaf.equation if leaf else self.constant(node)

    def constant(self, node: int) -> str:
        """The class or the value alone; a bracketed list of them for several outputs."""
        if self.is_classifier:
            return listed([labels[node] for labels in self._labels])
        return self.values(self.tree.targets.value[node].tolist())

    def values(self, values: list[float]) -> str:
        if self._decimals is not None:
            return listed([f"{value:.{self._decimals}f}" for value in values])
        return listed(list(map(wording.mean, values, self._spreads)))

    def support(self, node: int) -> str:
        """Such as `50 rows`. Where shares and means are by weight, the weight comes first."""
        rows = wording.count(self.tree.n_node_samples.item(node), "row")
        return f"weight {self.weight(node)} from {rows}" if self._is_weighted[node] else rows

    def share_note(self, node: int) -> str:
        """Such as `98.0% of 50 rows`, for a classifier."""
        shares = listed([f"{each[node]:.1%}" for each in self._predicted_shares])
        targets = self._classes
        if targets.clipped is not None:
            observed = targets.by_class[node, 1] / targets.weight[node]
            if not math.isclose(targets.clipped[node], observed):
                return f"constrained to {shares}; {self.support(node)}"
        return f"{shares} of {self.support(node)}"

    def outcome(self, node: int) -> str:
        """Such as `class: setosa (98.0% of 50 rows)`."""
        if not self.is_classifier:
            return f"value: {self.prediction(node)} ({self.support(node)})"
        return f"class: {self.prediction(node)} ({self.share_note(node)})"

    def weight(self, node: int) -> str:
        weight = self.tree.targets.weight.item(node)
        if self._decimals is not None:
            return f"{weight:,.{self._decimals}f}"
        return f"{weight:,.0f}" if 1e4 <= weight < 1e15 else f"{weight:,.5g}"

    def class_weights(self, node: int) -> str:
        targets, layout = self._classes, ".15g"
        if self._decimals is not None:
            layout = f".{self._decimals}f"
        elif self.tree.shares_missing:  # fractions of rows have endless digits
            layout = ".7g"
        rows = (targets.by_class[node, output].tolist() for output in targets.outputs)
        return listed([f"[{', '.join(f'{each:{layout}}' for each in row)}]" for row in rows])

    def details(self, node: int) -> dict[str, str]:
        targets, leaf = self.tree.targets, self.linear_leaf(node)
        of_equation = {}
        if leaf and not leaf.is_constant:
            of_equation["kept within"] = f"[{leaf.lower}, {leaf.upper}]"
            of_equation |= {self.effects[at].name: self.effects[at].table for at in leaf.categories}
        return {
            **of_equation,
            "rows": f"{self.tree.n_node_samples.item(node):,}",
            "weight": self.weight(node),
            "impurity": f"{targets.impurity.item(node):.4g} ({targets.criterion})",
            **self.significance(node),
        }

    def significance(self, node: int) -> dict[str, str]:
        """CHAID's test of the node's best split, taken or not; empty where it tried none."""
        test = self.tree.significance
        if test is None or math.isnan(log_p := test.log_p.item(node)):
            return {}
        name, dof = "chi-square", f"{test.dof.item(node):.12g}"
        value = test.statistic.item(node)
        statistic, p = f"{value:.6g}", wording.probability(log_p)
        if not math.isnan(within_dof := test.within_dof.item(node)):
            name, dof = "F", f"{dof} and {within_dof:.12g}"
            if value * test.dof.item(node) > _PERFECT_SPLIT * within_dof > 0:
                statistic = f"> {10 ** math.floor(math.log10(value)):.0e}"
                p = f"< {p.removeprefix('< ')}"
        return {name: statistic, "df": dof, "adjusted p": p}

    @cached_property
    def _is_weighted(self) -> np.ndarray:
        return weighted_nodes(self.tree)

    @cached_property
    def _classes(self) -> ClassWeights:
        assert isinstance(self.tree.targets, ClassWeights)
        return self.tree.targets

    @cached_property
    def _labels(self) -> list[list[str]]:
        per_output = zip(self.class_names, self._classes.predicted.T.tolist(), strict=True)
        return [[names[number] for number in numbers] for names, numbers in per_output]

    @cached_property
    def _predicted_shares(self) -> list[list[float]]:
        return self._classes.predicted_share.T.tolist()

    @cached_property
    def _spreads(self) -> list[float]:
        targets = self.tree.targets
        spreads = np.ptp(targets.value, axis=0) / 2
        spreads[spreads == 0] = np.sqrt(max(targets.impurity[0], 0))
        return spreads.tolist()


def check_counts(least: int, **counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and not (isinstance(count, Integral) and count >= least):
            raise ValueError(f"{name} must be a whole number, {least} or more; it is {count!r}.")


def listed(per_output: list[str]) -> str:
    return per_output[0] if len(per_output) == 1 else f"[{', '.join(per_output)}]"


def shown_features(model: FittedModel, given: Sequence[str] | None) -> list[str]:
    schema = model.schema_
    names = column_names(schema, None) if given is None else given
    if isinstance(names, str) or len(names) != schema.n_features:
        raise ValueError(f"feature_names must list {schema.n_features} names, one per feature.")
    return [wording.one_line(name) for name in names]


def shown_classes(model: FittedModel, given: ClassNames | None) -> list[list[str]]:
    counts = tuple(np.atleast_1d(model.n_classes_).tolist())
    names = model.classes_ if given is None else given
    per_output = [names] if len(counts) == 1 else names
    if counts != tuple(len(each) if np.ndim(each) == 1 else None for each in per_output):
        raise ValueError(
            f"class_names must list {counts[0]} names, one per class."
            if len(counts) == 1
            else f"class_names must have a list for each output, of lengths {list(counts)}."
        )
    return [[wording.one_line(name) for name in each] for each in per_output]
