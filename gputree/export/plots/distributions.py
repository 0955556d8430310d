"""How the rows that reach a test are spread over what it compares, as bars coloured by target."""

import math
from typing import NamedTuple

import numpy as np

from gputree.export import wording
from gputree.export.branches import branches
from gputree.export.colours import FAINT_INK, class_colours, value_colours
from gputree.export.plots.feature_axis import as_floats, code_as_text
from gputree.export.reader import TreeReader
from gputree.export.segments.rows import RoutedRows
from gputree.schema import CategoryColumn, Column, RankedColumn
from gputree.schema.values import Values

MAX_BINS, MAX_NAMED_BARS = 24, 7
_TAIL = 0.01  # the share of rows at each end that may be moved into the last bin there

type Bar = list[tuple[str, int]]  # the colour and the row count of each part


class Histogram(NamedTuple):
    bars: list[Bar]  # of equal width
    cuts: list[float]  # measured in bars from the left
    ends: tuple[str, str]
    missing: Bar


class LevelBars(NamedTuple):
    bars: list[Bar]
    names: list[str]
    breaks: list[int]  # the bars that start another branch


type Distribution = Histogram | LevelBars


def distributions(
    reader: TreeReader, rows: RoutedRows, targets: np.ndarray, tests: list[int]
) -> dict[int, Distribution]:
    """For those of the tests that any row reaches."""
    reaching: dict[int, list[np.ndarray]] = {}
    for at, met, _ in rows.steps():
        for test in np.intersect1d(met, tests).tolist():
            reaching.setdefault(test, []).append(at[met == test])
    found: dict[int, Distribution] = {}
    for test, parts in reaching.items():
        own, column = np.concatenate(parts), reader.tested(test).column
        values = rows.tested_values(own, np.full(len(own), test))
        stacker = _Stacker(reader, targets[own])
        if isinstance(column, CategoryColumn) or column.kind == "boolean":
            found[test] = _level_bars(reader, test, values, stacker)
            continue
        cuts = np.array([cut.threshold for cut in reader.tree.cuts_at(test)])
        given = None
        if isinstance(column, RankedColumn):
            given = rows.as_given(reader.tree.feature.item(test)).taken(own)
            values = given.per_row(as_floats(given.data, column.kind))
            cuts = as_floats(column.cuts, column.kind)[cuts.astype(np.intp)]
        found[test] = _histogram(values, cuts, stacker, given)
    return found


def cell_as_text(reader: TreeReader, rows: RoutedRows, at: int, test: int) -> str:
    """What the test compares of one row."""
    column, row = reader.tested(test).column, np.array([at])
    value = rows.tested_values(row, np.array([test])).item()
    if math.isnan(value):
        return "missing"
    if isinstance(column, CategoryColumn | RankedColumn):
        return _given_as_text(rows.as_given(reader.tree.feature.item(test)).taken(row), 0)
    if column.kind == "boolean":
        return code_as_text(column, value)
    # Rounding must not carry the value across a threshold.
    cuts = np.array([cut.threshold for cut in reader.tree.cuts_at(test)])
    short = float(f"{value:.7g}")
    return wording.number(short if ((short <= cuts) == (value <= cuts)).all() else value)


def _given_as_text(given: Values, row: int) -> str:
    assert given.codes is not None
    return wording.level(given.data[given.codes[row]], given.kind, given.zone)


class _Stacker:
    """Colours bars by their rows' classes, or by their mean target on the tree's own scale."""

    def __init__(self, reader: TreeReader, targets: np.ndarray) -> None:
        self._reader, self._targets = reader, targets

    def bars(self, of_row: np.ndarray, n_bars: int) -> list[Bar]:
        if not self._reader.is_classifier:
            sizes = np.bincount(of_row, minlength=n_bars)
            means = np.bincount(of_row, self._targets, n_bars) / np.maximum(sizes, 1)
            pairs = zip(value_colours(self._reader.tree, means), sizes.tolist(), strict=True)
            return [[pair] if pair[1] else [] for pair in pairs]
        colours = [*class_colours(len(self._reader.class_names[0])), FAINT_INK]
        classes = self._targets % len(colours)  # an unknown class is last, and grey
        counts = np.bincount(of_row * len(colours) + classes, minlength=n_bars * len(colours))
        by_bar = counts.reshape(n_bars, -1).tolist()
        return [[pair for pair in zip(colours, own, strict=True) if pair[1]] for own in by_bar]


def _histogram(
    values: np.ndarray, cuts: np.ndarray, stacker: _Stacker, given: Values | None
) -> Distribution:
    is_known = np.isfinite(values)
    if not is_known.any():
        return LevelBars(stacker.bars(np.zeros(len(values), np.intp), 1), ["missing"], [])
    known = np.flatnonzero(is_known)
    known = known[values[known].argsort()]
    # A far outlier would squeeze all other rows into one bar. The ends still enclose every cut.
    ordered, n_tail = values[known], int(_TAIL * len(known))
    after_cuts = ordered.searchsorted(cuts, "right")
    first = max(int((after_cuts - 1).min(initial=n_tail)), 0)
    last = min(int(after_cuts.max(initial=len(known) - 1 - n_tail)), len(known) - 1)
    low, high = ordered[first], ordered[last]

    # Halved, so that no difference overflows. An edge lies on the first cut, and whole numbers get
    # bins of a whole width, without which the bars would alternate in height.
    start, end = cuts.min(initial=low) / 2, cuts.max(initial=high) / 2
    width = (end - start) / (MAX_BINS - 1) or 0.5
    if given is None and (ordered == np.rint(ordered)).all():
        width = np.ceil(2 * width) / 2
    anchor = cuts[0] / 2 if len(cuts) else start + width / 2
    bins = np.ceil((np.clip(values[is_known], low, high) / 2 - anchor) / width).astype(np.intp)
    places = (cuts / 2 - anchor) / width
    lowest = int(min(bins.min(), 0))
    n_bars = int(max(bins.max(), np.ceil(places.max(initial=0)))) - lowest + 1
    of_row = np.full(len(values), n_bars)
    of_row[is_known] = bins - lowest
    *bars, missing = stacker.bars(of_row, n_bars + 1)

    def end_as_text(at: int) -> str:
        if given is not None:
            return _given_as_text(given, known[at])
        return wording.mean(ordered[at], high / 2 - low / 2)

    ends = (
        "≤" * bool(ordered[0] < low) + end_as_text(first),
        "≥" * bool(ordered[-1] > high) + end_as_text(last),
    )
    return Histogram(bars, (places - lowest + 1).tolist(), ends, missing)


def _level_bars(reader: TreeReader, test: int, values: np.ndarray, stacker: _Stacker) -> LevelBars:
    """A bar for each of the commonest categories, and one for the rest of each branch."""
    column = reader.tested(test).column
    codes, of_row, sizes = np.unique(values, return_inverse=True, return_counts=True)
    branch = _branch_of(reader, test, codes)
    is_named = np.zeros(len(codes), bool)
    n_named = MAX_NAMED_BARS - 2 * (len(codes) > MAX_NAMED_BARS)
    is_named[(-sizes).argsort(kind="stable")[:n_named]] = True
    is_named |= np.bincount(branch, ~is_named)[branch] == 1  # a rest of one may as well be named
    rank = np.arange(len(codes)) if column.kind != "category" else -sizes

    names, breaks, bar_of_code = list[str](), list[int](), np.zeros(len(codes), np.intp)
    for own in (np.flatnonzero(branch == each) for each in np.unique(branch)):
        breaks.append(len(names))
        own = own[rank[own].argsort(kind="stable")]
        for at in own[is_named[own]]:
            bar_of_code[at] = len(names)
            names.append(_level_name(column, codes[at]))
        if len(rest := own[~is_named[own]]):
            bar_of_code[rest] = len(names)
            names.append(f"{len(rest):,} {'others' if len(rest) < len(own) else 'categories'}")
    return LevelBars(stacker.bars(bar_of_code[of_row], len(names)), names, breaks[1:])


def _branch_of(reader: TreeReader, test: int, codes: np.ndarray) -> np.ndarray:
    """The position of each value's branch; one more than the last for a value that takes none."""
    every = branches(reader.tree, test)
    found = np.full(len(codes), len(every))
    for at, (_, condition) in enumerate(every):
        takes = np.full(len(codes), condition.takes_known)
        if condition.categories is not None:
            takes &= np.isin(codes, list(condition.categories)) != condition.excludes
        if condition.above:
            takes &= codes > condition.above.threshold
        if condition.up_to:
            takes &= codes <= condition.up_to.threshold
        found[np.where(np.isnan(codes), condition.takes_missing, takes)] = at
    return found


def _level_name(column: Column, code: float) -> str:
    if math.isnan(code):
        return "missing"
    if isinstance(column, CategoryColumn) and code < 0:
        return "unseen"
    return code_as_text(column, code)
