"""An ensemble's largest SHAP values for each row, in words."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.base import is_classifier

from gputree.export import wording
from gputree.export.fitted import ClassNames, FittedEnsemble, is_boosted
from gputree.export.reader import check_counts, shown_classes, shown_features
from gputree.export.reasons.given_table import GivenTable, number_words
from gputree.export.reasons.values import contributions, explainable_trees
from gputree.ranges import offsets, slices
from gputree.schema import EncodedTable, TableLike

MAX_VALUES_AT_ONCE = 1 << 22
REASON_DIGITS = 3

type Wording = Callable[[float], str]


class ReasonsExplainer:
    def __init__(
        self,
        model: FittedEnsemble,
        feature_names: Sequence[str] | None,
        class_names: ClassNames | None,
        decimals: int | None,
        max_reasons: int | None,
    ) -> None:
        self._model, self._trees = model, explainable_trees(model)
        check_counts(0, decimals=decimals)
        self._names = shown_features(model, feature_names)
        self._classes = shown_classes(model, class_names) if is_classifier(model) else []
        self._decimals, self._max_reasons = decimals, max_reasons

    def explain(self, X: TableLike) -> list[str]:
        table, texts = GivenTable(self._model, X), list[str]()
        n_rows, n_features = table.encoded.shape
        width = sum(map(len, self._classes)) or self._model.n_outputs_
        for rows in slices(n_rows, MAX_VALUES_AT_ONCE // (n_features * width)):
            first, *others = self._sentences(table, rows)
            texts += sum(("; " + each for each in others), first).tolist()
        return texts

    def _sentences(self, table: GivenTable, rows: slice) -> list[np.ndarray]:
        """For each output, a sentence for each row."""
        model, encoded = self._model, table.encoded[rows]
        values, base = contributions(model, self._trees, encoded)
        predicted = model.predict(EncodedTable(encoded)).reshape(len(values), -1)
        if not self._classes:
            return [
                self._reasons(table, rows, values[:, :, at], self._change)
                + self._values_reached(predicted[:, at], base.item(at))
                for at in range(len(base))
            ]
        probabilities = model.predict_proba(EncodedTable(encoded))
        classes = model.classes_
        if model.n_outputs_ == 1:
            classes, probabilities = [classes], [probabilities]
        if is_boosted(model) and len(base) == 1:  # the one score speaks for the second class
            values, base = values * [-1, 1], base * [-1, 1] + 0.0

        change: Wording = self._change if is_boosted(model) else _percent_change
        level: Wording = self._score if is_boosted(model) else _percent
        sentences, each_row = [], np.arange(len(values))
        for at, first_column in enumerate(offsets(np.atleast_1d(model.n_classes_))):
            number = (predicted[:, at, None] == np.asarray(classes[at])).argmax(axis=1)
            own, own_base = values[each_row, :, first_column + number], base[first_column + number]
            reached = _worded(probabilities[at][each_row, number], _percent)
            if is_boosted(model):
                reached += "; score " + _worded(own_base + own.sum(axis=1), level)
            labels = np.array(self._classes[at], object)[number]
            outcomes = (
                labels + " (" + reached + ", from a base of " + _worded(own_base, level) + ")"
            )
            sentences.append(self._reasons(table, rows, own, change) + " => class: " + outcomes)
        return sentences

    def _reasons(
        self, table: GivenTable, rows: slice, values: np.ndarray, change: Wording
    ) -> np.ndarray:
        """The columns that matter most, either way, and then the sum of the others."""
        order = (-np.abs(values)).argsort(axis=1, kind="stable")
        values, n_nonzero = np.take_along_axis(values, order, 1), np.count_nonzero(values, axis=1)
        n_named = min(self._max_reasons or values.shape[1], n_nonzero.max())
        texts = np.where(n_nonzero, "", "always").astype(object)
        for place in range(n_named):
            for feature in np.unique(order[n_nonzero > place, place]).tolist():
                at = np.flatnonzero((order[:, place] == feature) & (n_nonzero > place))
                name = f"{', ' if place else ''}{self._names[feature]} "
                phrases = table.phrases(feature, at + rows.start)
                texts[at] += name + phrases + " (" + _worded(values[at, place], change) + ")"
        at = np.flatnonzero(n_nonzero > n_named)
        others = _worded(n_nonzero[at] - n_named, lambda n: wording.count(int(n), "other column"))
        texts[at] += ", " + others + " (" + _worded(values[at, n_named:].sum(axis=1), change) + ")"
        return texts

    def _values_reached(self, predicted: np.ndarray, base: float) -> np.ndarray:
        def outcome(value: float) -> str:
            if self._decimals is not None:
                shown = [f"{each:.{self._decimals}f}" for each in (value, base)]
            else:  # with more digits where a large offset would hide their difference
                shown = [
                    wording.mean(each, abs(value - base) or abs(base)) for each in (value, base)
                ]
            return " => value: {} (from a base of {})".format(*shown)

        return _worded(predicted, outcome)

    def _score(self, value: float, sign: str = "") -> str:
        if self._decimals is not None:
            return f"{value:{sign}.{self._decimals}f}"
        return number_words(value, REASON_DIGITS, sign)

    def _change(self, value: float) -> str:
        return self._score(value, "+")


def _percent(share: float) -> str:
    return f"{share:.1%}"


def _percent_change(share: float) -> str:
    return f"{share:+.1%}"


def _worded(values: np.ndarray, words: Wording) -> np.ndarray:
    return np.array(list(map(words, values.tolist())), object)
