"""Each row's prediction in words: its path through a tree, or an ensemble's top reasons."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from gputree.backends.switch import on_host
from gputree.cells import UNSEEN_CATEGORY, HostTable
from gputree.export.branches import Branch, branches
from gputree.export.conditions import conjunction
from gputree.export.equations import SumWords
from gputree.export.fitted import ClassNames, FittedModel, is_ensemble, require_fitted
from gputree.export.reader import TreeReader, check_counts
from gputree.export.reasons.words import ReasonsExplainer
from gputree.schema import EncodedTable, NumberColumn, RankedColumn, TableLike
from gputree.tree.decision import predicted_class
from gputree.tree.linear import level_codes
from gputree.tree.oblique import add_terms
from gputree.tree.parts import LinearModels

MAX_REASONS = 3


def explain(
    model: FittedModel,
    X: TableLike,
    *,
    feature_names: Sequence[str] | None = None,
    class_names: ClassNames | None = None,
    max_categories: int | None = 12,
    decimals: int | None = None,
    max_reasons: int | None = MAX_REASONS,
) -> list[str]:
    """Return, for each row, the tests that it passed from the root down, and its prediction.

    Every statement is true of its row: a threshold is rounded as in `export_text` unless the row
    lies between the rounded and the stored one. The keywords are those of `export_text`.

    For a forest or a boosted model, return the `max_reasons` columns with the largest
    `shap_values` instead, and the sum of the others. None names every column that matters.
    """
    options = feature_names, class_names, max_categories, decimals, max_reasons
    return explainer_for(model, *options).explain(X)


def explainer_for(
    model: FittedModel,
    feature_names: Sequence[str] | None = None,
    class_names: ClassNames | None = None,
    max_categories: int | None = 12,
    decimals: int | None = None,
    max_reasons: int | None = MAX_REASONS,
) -> "Explainer | ReasonsExplainer":
    require_fitted(model)
    check_counts(1, max_categories=max_categories, max_reasons=max_reasons)
    if is_ensemble(model):
        return ReasonsExplainer(model, feature_names, class_names, decimals, max_reasons)
    return Explainer(model, feature_names, class_names, max_categories, decimals)


class Explainer:
    """Puts a node into words when a row first reaches it, and keeps them for later batches."""

    def __init__(
        self,
        model: FittedModel,
        feature_names: Sequence[str] | None = None,
        class_names: ClassNames | None = None,
        max_categories: int | None = 12,
        decimals: int | None = None,
    ) -> None:
        options = feature_names, class_names, max_categories, decimals
        self._model, self._reader = model, TreeReader(model, *options, as_trained=True)
        self._exact_reader = TreeReader(model, *options, exact_thresholds=True)
        self._tree = self._reader.tree
        # For each worded node: the branch into it, its words, and the numbers that those admit.
        self._branches: dict[int, Branch] = {}
        self._steps: dict[int, str] = {}
        self._is_worded = np.zeros(self._tree.node_count, bool)
        self._above = np.full(self._tree.node_count, -np.inf)
        self._up_to = np.full(self._tree.node_count, np.inf)
        if self._tree.terms:
            self._coefficients = np.zeros_like(self._tree.terms.coefficient)  # as they are written

    def explain(self, X: TableLike) -> list[str]:
        model, tree = self._model, self._tree
        table = model._encode(on_host(X))
        X = EncodedTable(table)
        ends = model.apply(X).astype(np.intp)
        stops_at_missing = np.zeros(len(ends), bool)
        if len(rows := np.flatnonzero(~tree.is_leaf[ends])):
            stops_at_missing[rows] = np.isnan(table[rows, tree.feature[ends[rows]]])
        shared = np.flatnonzero(stops_at_missing & tree.shares_missing)
        probabilities = model.predict_proba(X)[shared] if len(shared) else []

        stories = _Stories(ends * 2 + stops_at_missing, 2 * tree.node_count)
        self._note_exceptions(table, ends, stories)
        distinct, of_row = np.unique(stories.of_row, return_inverse=True)
        texts = np.array([self._tell(*stories.unfold(each)) for each in distinct.tolist()], object)
        texts = texts[of_row]
        for row, shares in zip(shared, probabilities, strict=True):
            predicted = predicted_class(shares, tree.costs).item()
            label = self._reader.class_names[0][predicted]
            texts[row] += f"class: {label} ({shares[predicted]:.1%} over all branches)"
        if tree.models:
            texts += self._linear_outcomes(tree.models, table, ends, model.predict(X))
        return texts.tolist()

    def _linear_outcomes(
        self, models: LinearModels, table: HostTable, ends: np.ndarray, values: np.ndarray
    ) -> np.ndarray:
        reader, outcomes = self._reader, np.empty(len(ends), object)
        is_lowest, is_highest = values == models.lower[ends], values == models.upper[ends]
        order = ends.argsort()
        for rows in np.split(order, np.flatnonzero(np.diff(ends[order])) + 1):
            leaf, support = reader.linear_leaf(node := ends.item(rows[0])), reader.support(node)
            assert leaf is not None
            if leaf.is_constant:
                outcomes[rows] = reader.outcome(node)
                continue
            is_missing, equation = (
                np.isnan(table[rows[:, None], np.fromiter(leaf.fills, np.intp)]),
                leaf.equation,
            )
            effects = self._effects_taken(table, rows, leaf.categories)
            for row, own, where in zip(rows.tolist(), is_missing.tolist(), effects, strict=True):
                bound = "lower" if is_lowest[row] else "upper" if is_highest[row] else ""
                link = f", the {bound} bound of" if bound else " ="
                fills = ", ".join(compress(leaf.fills.values(), own))
                outcomes[row] = (
                    f"value: {reader.values([values.item(row)])}{link} {equation}"
                    f"{fills and f', taking missing {fills}'}{where} ({support})"
                )
        return outcomes

    def _effects_taken(self, table: HostTable, rows: np.ndarray, features: list[int]) -> np.ndarray:
        """For each row, such as `, where effect(city) = 1.5 for 'Oslo'`."""
        taken = np.full(len(rows), "", object)
        for at, feature in enumerate(features):
            words, link = self._reader.effects[feature], " and" if at else ", where"
            codes = level_codes(table[rows, feature], words.n_levels)
            met, of_row = np.unique(codes, return_inverse=True)
            phrases = [f"{link} {words.name} = {words.of_level(code)}" for code in met.tolist()]
            taken += np.array(phrases, object)[of_row]
        return taken

    def _tested_values(self, table: HostTable, rows: np.ndarray, tests: np.ndarray) -> np.ndarray:
        tree, values = self._tree, table[rows, self._tree.feature[tests]].astype(np.float64)
        if tree.terms and len(at := np.flatnonzero(tree.is_oblique[tests])):
            terms = tree.terms.feature[tests[at]].T, self._coefficients[tests[at]].T
            with np.errstate(all="ignore"):
                values[at] = add_terms(lambda own: table[rows[at], own], *terms, np.asarray)
        return values

    def _note_exceptions(self, table: HostTable, nodes: np.ndarray, stories: "_Stories") -> None:
        """Walk all rows up to the root, noting the steps whose usual words are false of a row.

        That happens where its value is missing or new, or lies between a threshold and its rounded
        form.
        """
        tree, rows = self._tree, np.arange(len(nodes))
        while len(below_root := np.flatnonzero(nodes)):
            rows, nodes = rows[below_root], nodes[below_root]
            tests = tree.parent[nodes]
            for test in np.unique(tests[~self._is_worded[nodes]]).tolist():
                self._word_branches(test)
            values = self._tested_values(table, rows, tests)
            unusual = np.flatnonzero(~(self._above[nodes] < values) | (values > self._up_to[nodes]))
            stories.amend(rows[unusual], nodes[unusual], np.isnan(values[unusual]))
            nodes = tests

    def _word_branches(self, test: int) -> None:
        words = self._reader.tested(test)
        if isinstance(words, SumWords):
            self._coefficients[test, : len(words.coefficients)] = words.coefficients
        # The table holds only a time's rank among the exact thresholds.
        reader = self._exact_reader if isinstance(words.column, RankedColumn) else self._reader
        for child, condition in branches(self._tree, test):
            if child == test:
                continue
            known = self._branches[child] = Branch(child, condition._replace(takes_missing=False))
            told = reader.as_told(test, known)
            self._steps[child], self._is_worded[child] = reader.phrase(test, told), True
            if condition.excludes and not told.condition.excludes:  # `= no` is false of a new value
                self._above[child] = UNSEEN_CATEGORY
            if isinstance(words.column, NumberColumn) and words.column.kind == "number":
                if condition.above:
                    self._above[child] = float(words.threshold(condition.above))
                if condition.up_to:
                    self._up_to[child] = float(words.threshold(condition.up_to))

    def _tell(self, ending: int, exceptions: dict[int, bool]) -> str:
        tree, reader, (end, stops_at_missing) = self._tree, self._reader, divmod(ending, 2)
        steps, outcome, node = [], reader.outcome(end), end
        if tree.models:
            outcome = ""  # it differs from row to row
        elif stops_at_missing and tree.shares_missing:  # the outcome then differs from row to row
            steps, outcome = [f"{reader.test_name(end)} is missing (shared among branches)"], ""
        elif not tree.is_leaf[end]:
            why = "missing" if stops_at_missing else "unseen"
            steps = [f"{reader.test_name(end)} is {why} (no branch takes it)"]
        while node:
            test, step = tree.parent.item(node), self._steps[node]
            if (is_missing := exceptions.get(node)) is False:
                step = self._exact_reader.phrase(test, self._branches[node])
            elif is_missing and self._branches[node].condition.takes_known:
                step = f"{reader.test_name(test)} is missing (goes with {step})"
            steps.append(step)
            node = test
        return f"{conjunction(steps[::-1])} => {outcome}"


class _Stories:
    """Numbers the rows so that those with the same explanation have the same number.

    Numbers below `n_endings` stand for the usual words of a path. Each higher one amends an
    earlier story at one node, where the value is missing or else needs the exact threshold.
    """

    def __init__(self, endings: np.ndarray, n_endings: int) -> None:
        self.of_row, self._n_endings = endings, n_endings
        self._amendments: list[tuple[int, int, bool]] = []

    def amend(self, rows: np.ndarray, nodes: np.ndarray, is_missing: np.ndarray) -> None:
        """Rows of one story are at the same node."""
        earlier = self.of_row[rows]
        _, first, new = np.unique(earlier * 2 + is_missing, return_index=True, return_inverse=True)
        self.of_row[rows] = self._n_endings + len(self._amendments) + new
        fields = (each[first].tolist() for each in (earlier, nodes, is_missing))
        self._amendments += zip(*fields, strict=True)

    def unfold(self, story: int) -> tuple[int, dict[int, bool]]:
        """The ending, and for each amended node whether its value is missing."""
        exceptions = {}
        while story >= self._n_endings:
            story, node, is_missing = self._amendments[story - self._n_endings]
            exceptions[node] = is_missing
        return story, exceptions
