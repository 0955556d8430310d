"""Oblique tests and linear leaves as equations, in the user's own units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gputree.export import wording
from gputree.export.branches import sum_of
from gputree.export.conditions import ColumnWords
from gputree.schema import NumberColumn
from gputree.tree import Cut, Tree
from gputree.tree.parts import LinearModels, Terms

SUM_LEGEND = "A sum is missing if any of its columns is."
EFFECT_LEGEND = "export_text lists each category's effect, and the means taken for missing numbers."
_LEAST_DIGITS, _ALL_DIGITS = 3, 17
_GAP_FOR_TERMS = 0.05  # of the gap at a cut: how far rounding may move a training row's sum
_LEAF_DIGITS = 5  # within the range of a leaf's predictions


@dataclass
class SumWords(ColumnWords):
    """Puts the conditions on the sum of one oblique test into words."""

    parts: list[str] = field(default_factory=list)
    coefficients: list[float] = field(default_factory=list)  # as they are written
    rounding: float = 0.0  # how far that can move a training row's sum

    def _word_threshold(self, cut: Cut) -> str:
        narrower = Cut(cut.low + self.rounding, cut.high - self.rounding, cut.threshold)
        return super()._word_threshold(narrower)


def sum_words(
    tree: Tree, terms: Terms, node: int, names: Sequence[str], is_exact: bool
) -> SumWords:
    """The sum, with the fewest digits that keep each training row on its side of the cut."""
    features, exact = zip(*sum_of(tree, node), strict=True)
    sizes = terms.size[node, : len(features)].tolist()
    room = _GAP_FOR_TERMS * (tree.high.item(node) - tree.low.item(node))
    for digits in range(_ALL_DIGITS if is_exact else _LEAST_DIGITS, _ALL_DIGITS + 1):
        shown = [_rounded(each, digits) for each in exact]
        rounding = sum(abs(a - b) * size for a, b, size in zip(shown, exact, sizes, strict=True))
        if rounding <= room:
            break
    parts = [names[features[0]], *map(_term, shown[1:], (names[at] for at in features[1:]))]
    column = NumberColumn("number")
    return SumWords(" ".join(parts), column, None, False, is_exact, {}, parts, shown, rounding)


class LeafWords(NamedTuple):
    parts: list[str]  # the intercept, and then each term with its sign
    lower: str
    upper: str
    fills: dict[int, str]  # by feature, such as `age = 41.5`
    categories: list[int]  # the features whose effects it adds

    @property
    def equation(self) -> str:
        return " ".join(self.parts)

    @property
    def is_constant(self) -> bool:
        return len(self.parts) == 1

    @property
    def notes(self) -> list[str]:
        """What the equation leaves unsaid; nothing for a constant."""
        if self.is_constant:
            return []
        fills = [f"if missing, {', '.join(self.fills.values())}"] if self.fills else []
        return [f"kept within [{self.lower}, {self.upper}]", *fills]


def leaf_words(
    tree: Tree, models: LinearModels, node: int, names: Sequence[str], is_exact: bool
) -> LeafWords:
    """Terms that nearly cancel, as of a column far from zero, get more digits."""
    used = np.flatnonzero(models.coefficient[node])
    features, intercept = tree.regressors[used].tolist(), models.intercept.item(node)
    coefficients, fills = models.coefficient[node, used].tolist(), models.fill[node, used].tolist()
    lower, upper = models.lower.item(node), models.upper.item(node)
    largest = max([abs(intercept), *(abs(a * b) for a, b in zip(coefficients, fills, strict=True))])
    offset = min(max(largest / (upper - lower), 1), 1e12) if upper > lower else 1e9
    digits = _ALL_DIGITS if is_exact else _LEAF_DIGITS + int(math.log10(offset))

    def number(value: float) -> str:
        return wording.number(_rounded(value, digits))

    terms = [
        _term(_rounded(coefficient, digits), names[feature])
        for feature, coefficient in zip(features, coefficients, strict=True)
    ]
    stand_ins = {
        at: f"{names[at]} = {number(fill)}" for at, fill in zip(features, fills, strict=True)
    }
    scales = {at: own.item(node) for at, (_, own) in tree.effect_terms.items() if own.item(node)}
    for feature, scale in scales.items():
        name, shown = _effect_name(names[feature]), _rounded(scale, digits)
        terms.append(f"+ {name}" if shown == 1 else _term(shown, name))
    return LeafWords(
        [number(intercept), *terms], number(lower), number(upper), stand_ins, [*scales]
    )


class EffectWords:
    """Puts the effects of one column's categories into words."""

    def __init__(self, column: ColumnWords, effects: np.ndarray) -> None:
        self.name, self._column, self._effects = _effect_name(column.name), column, effects

    def of_level(self, code: int) -> str:
        """Such as `1.5 for 'Oslo'`. A negative code is unseen, and the last is a missing value."""
        if code < 0:
            return "0 for an unseen category"
        digits = _ALL_DIGITS if self._column.exact_thresholds else _LEAF_DIGITS
        value = wording.number(_rounded(self._effects.item(code), digits))
        return f"{value} for {self._column.level(code) if code < self.n_levels else self._missing}"

    @property
    def n_levels(self) -> int:
        return len(self._effects) - 1

    @property
    def _missing(self) -> str:
        is_ordered = self._column.column.kind == "ordered"
        return "a missing or unseen value" if is_ordered else "a missing value"

    @cached_property
    def table(self) -> str:
        """The largest effects, from the highest to the lowest, and what other values get."""
        effects = self._effects[:-1]
        by_size = (-np.abs(effects)).argsort(stable=True)[: np.count_nonzero(effects)]
        shown = by_size[: self._column.max_categories]
        entries = list(map(self.of_level, shown[(-effects[shown]).argsort(stable=True)].tolist()))
        if n_hidden := len(by_size) - len(shown):
            entries.append(f"... {n_hidden:,} smaller")
        if self._effects[-1]:
            entries.append(self.of_level(self.n_levels))
        return f"{', '.join(entries)}; otherwise 0"

    @property
    def definition(self) -> str:
        return f"{self.name} = {self.table}"


def _effect_name(name: str) -> str:
    return f"effect({name})"


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def _term(coefficient: float, name: str) -> str:
    return f"{'-' if coefficient < 0 else '+'} {wording.number(abs(coefficient))} * {name}"
