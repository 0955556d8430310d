"""A feature as an axis of a plot: cut into cells, each of which has one encoded value."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gputree.cells import UNSEEN_CATEGORY
from gputree.export import wording
from gputree.export.colours import LINE
from gputree.export.diagram import wrapped
from gputree.export.plots.canvas import AS_TEXT
from gputree.schema import CategoryColumn, Column, RankedColumn
from gputree.schema.values import Values

if TYPE_CHECKING:
    from matplotlib.axis import Axis

MAX_LEVELS = 30  # of an unordered column; the commonest are shown
_LARGEST = 1e305  # beyond it, margins and ticks overflow
_MARGIN, _MISSING_WIDTH = 0.04, 0.09  # as parts of the range of the known values
_LABEL_LETTERS, _LETTER_INCHES, _AXIS_INCHES = 24, 0.085, 5.0
_LETTERS_PART = 0.7  # of a label's room; the layout may yet shrink the axes
_UNITS = {"duration": ("s", " (seconds)"), "time": ("h", " (hours)")}


@dataclass
class FeatureAxis:
    """With `has_missing`, the last cell is for missing values."""

    title: str
    edges: np.ndarray
    codes: np.ndarray  # for each cell: the value that the model sees
    positions: np.ndarray  # for each row; NaN if it has no cell
    levels: dict[int, str] = field(default_factory=dict)  # by position
    is_dated: bool = False
    has_missing: bool = True

    def without_missing(self) -> Self:
        return replace(self, edges=self.edges[:-1], codes=self.codes[:-1], has_missing=False)

    @property
    def label_inches(self) -> float:
        """The length of the longest label."""
        return max(map(len, self.levels.values()), default=0) * _LETTER_INCHES

    @property
    def is_crowded(self) -> bool:
        """Whether its labels would run into each other if they stood side by side."""
        return self.label_inches * (len(self.levels) + self.has_missing) > _AXIS_INCHES

    def label(self, axis: "Axis") -> None:
        """Give the plot's axis its title and ticks, and set the missing cell apart."""
        ax, is_across = axis.axes, axis is axis.axes.xaxis
        start, known_end, end = self.edges[[0, -1 - self.has_missing, -1]]
        (ax.set_xlim if is_across else ax.set_ylim)(start, end)
        axis.set_label_text(self.title, **AS_TEXT)
        style = self._level_style(axis) if self.levels else {}
        if self.levels:
            axis.set_ticks(list(self.levels), list(self.levels.values()), **AS_TEXT, **style)
        else:
            if self.is_dated:
                from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

                axis.set_major_locator(locator := AutoDateLocator(maxticks=9))
                axis.set_major_formatter(ConciseDateFormatter(locator, show_offset=True))
            axis.set_ticks([tick for tick in axis.get_majorticklocs() if start <= tick < known_end])
            if is_across:  # below the numbers, so that "missing" cannot run into the last
                axis.set_tick_params(which="minor", length=15)
        if self.has_missing:
            for colour, width in (("white", 4), (LINE, 0.8)):  # seen on coloured and plain grounds
                (ax.axvline if is_across else ax.axhline)(known_end, color=colour, linewidth=width)
            middle = known_end / 2 + end / 2
            axis.set_ticks([middle], ["missing"], minor=True, style="italic", **style)

    def _level_style(self, axis: "Axis") -> dict[str, Any]:
        """Letters no taller than a label's part of the axis, upright if they are crowded."""
        ax, is_across = axis.axes, axis is axis.axes.xaxis
        points = (ax.bbox.width if is_across else ax.bbox.height) * 72 / ax.figure.dpi
        room = _LETTERS_PART * points / (len(self.levels) + self.has_missing)
        size = min(float(axis.get_major_ticks(1)[0].label1.get_fontsize()), room)
        is_crowded = self.is_crowded or self.label_inches * 72 > room / _LETTERS_PART
        return {"size": size, "rotation": 90 * (is_across and is_crowded)}


def feature_axis(
    name: str,
    column: Column,
    encoded: np.ndarray,
    values: Values,
    thresholds: np.ndarray,
    n_cells: int,
) -> FeatureAxis:
    """`encoded` and `values` are the rows. Cells end at `thresholds`, unless those are too many."""
    if isinstance(column, CategoryColumn) or column.kind == "boolean":
        return _by_level(name, column, encoded)
    if not isinstance(column, RankedColumn):
        return _continuous(name, encoded, thresholds, n_cells)
    title = name + (" (UTC)" if column.zone else _UNITS.get(column.kind, ("", ""))[1])
    cuts = as_floats(column.cuts, column.kind)
    known = values.per_row(as_floats(values.data, column.kind))
    axis = _continuous(title, known, cuts, n_cells)
    axis.codes[:-1] = cuts.searchsorted(axis.codes[:-1])
    axis.is_dated = column.kind in ("date", "datetime")
    return axis


def code_as_text(column: Column, code: float) -> str:
    if isinstance(column, CategoryColumn):
        return wording.level(column.levels[int(code)], column.level_kind, column.zone)
    return str(bool(code))


def as_floats(data: np.ndarray, kind: str) -> np.ndarray:
    if data.dtype.kind == "M":
        from matplotlib.dates import date2num

        return np.asarray(date2num(data), np.float64)
    if data.dtype.kind == "m":
        return data / np.timedelta64(1, _UNITS[kind][0])  # type: ignore[call-overload]
    return data.astype(np.float64)


def _continuous(title: str, values: np.ndarray, cuts: np.ndarray, n_cells: int) -> FeatureAxis:
    known = values[~np.isnan(values)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 1.0)
    if max(-low, high) > _LARGEST:
        raise ValueError(
            f"{title} has values beyond ±{_LARGEST:g}, which an axis cannot span; "
            "leave those rows out of X."
        )
    # Neighbouring floats would leave no room for cells.
    span = max(high - low, abs(low) * 1e-9) if high > low else abs(low) or 1.0
    low, high = low - span * _MARGIN, high + span * _MARGIN
    cuts = np.unique(cuts[(low < cuts) & (cuts < high)])
    edges = np.union1d(np.linspace(low, high, n_cells + 1), cuts if len(cuts) <= n_cells else [])
    width = (high - low) * _MISSING_WIDTH
    return FeatureAxis(
        title,
        np.append(edges, high + width),
        np.append(edges[:-1] / 2 + edges[1:] / 2, np.nan),
        np.where(np.isnan(values), high + width / 2 + width * _jitter(title, len(values)), values),
    )


def _by_level(title: str, column: Column, encoded: np.ndarray) -> FeatureAxis:
    is_level = ~np.isnan(encoded) & (encoded != UNSEEN_CATEGORY)
    codes, counts = np.unique(encoded[is_level], return_counts=True)
    if column.kind == "category" and len(codes) > MAX_LEVELS:
        title += f" ({MAX_LEVELS} commonest of {len(codes):,})"
        codes = np.sort(codes[(-counts).argsort(kind="stable")[:MAX_LEVELS]])
    labelled = range(0, len(codes), len(codes) // (MAX_LEVELS + 1) + 1)
    # NaN sorts last, into the missing cell.
    cells = np.where(
        np.isin(encoded, codes) | np.isnan(encoded), codes.searchsorted(encoded), np.nan
    )
    return FeatureAxis(
        title,
        np.arange(len(codes) + 2) - 0.5,
        np.append(codes, np.float64("nan")),
        cells + _jitter(title, len(cells)),
        {at: wrapped(code_as_text(column, codes[at]), _LABEL_LETTERS, 1)[0] for at in labelled},
    )


def _jitter(title: str, n_rows: int) -> np.ndarray:
    """Spreads the rows of a cell. Each axis has its own seed, or they would lie on a diagonal."""
    return np.random.default_rng(list(title.encode())).uniform(-0.3, 0.3, n_rows)
