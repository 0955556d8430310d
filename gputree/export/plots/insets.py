"""Draws a test's distribution inside its card. Lengths are points at natural size; y runs down."""

from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.path import Path

from gputree.export.colours import FAINT_INK, INK, LINE
from gputree.export.plots.distributions import Bar, Distribution, Histogram, LevelBars
from gputree.export.plots.scaling import Band, Paragraph, Style

_LABEL = Style(7, FAINT_INK)
_MIN_WIDTH, _BARS_HEIGHT, _ROW_HEIGHT, _MIN_BAR_LENGTH = 112, 32, 10, 52
_GAP, _BREAK = 4, 4
_FILL = 0.88  # of a bar's room

type _Rectangle = tuple[float, float, float, float, str]  # left, top, right, bottom, colour


def inset(distribution: Distribution) -> "HistogramInset | LevelsInset":
    if isinstance(distribution, Histogram):
        return HistogramInset(distribution)
    return LevelsInset(distribution)


class HistogramInset:
    def __init__(self, histogram: Histogram) -> None:
        self._histogram, self._ends = histogram, [*map(_label, histogram.ends)]
        self._missing = _label("missing" * bool(histogram.missing))
        self._aside = self._missing.width + 2 * _GAP if histogram.missing else 0
        self.width = max(_MIN_WIDTH, sum(end.width + _GAP for end in self._ends)) + self._aside
        self.height = _GAP + _BARS_HEIGHT + self._ends[0].height

    def draw(self, ax: Axes, left: float, top: float, width: float) -> None:
        bars, cuts, _, missing = self._histogram
        base, right = top + _GAP + _BARS_HEIGHT, left + width - self._aside
        step, scale = (right - left) / len(bars), _BARS_HEIGHT / _longest([*bars, missing])
        columns = [(left + (at + 0.5) * step, step, bar) for at, bar in enumerate(bars)]
        aside = left + width - self._missing.width / 2
        columns.append((aside, min(step, self._missing.width), missing))
        _fill(
            ax,
            [
                (x - _FILL * room / 2, base - end, x + _FILL * room / 2, base - start, colour)
                for x, room, bar in columns
                for start, end, colour in _parts(bar, scale)
            ],
        )
        _line(ax, (left, base), (right, base), LINE)
        for cut in cuts:
            _line(ax, (left + cut * step, top + 1), (left + cut * step, base), INK)
        low, high = self._ends
        low.draw(ax, left, base, "left")
        high.draw(ax, right, base, "right")
        self._missing.draw(ax, aside, base)


class LevelsInset:
    def __init__(self, levels: LevelBars) -> None:
        self._levels, self._names = levels, [*map(_label, levels.names)]
        self._indent = max(name.width for name in self._names) + _GAP
        self.width = self._indent + _MIN_BAR_LENGTH
        self.height = _GAP + _ROW_HEIGHT * len(levels.bars) + _BREAK * len(levels.breaks)

    def draw(self, ax: Axes, left: float, top: float, width: float) -> None:
        bars, _, breaks = self._levels
        x, y, rectangles = left + self._indent, top + _GAP, list[_Rectangle]()
        scale = (width - self._indent) / _longest(bars)
        for at, (bar, name) in enumerate(zip(bars, self._names, strict=True)):
            if at in breaks:
                _line(ax, (left, y + _BREAK / 2), (left + width, y + _BREAK / 2), INK)
                y += _BREAK
            name.draw(ax, x - _GAP, y, "right")
            for start, end, colour in _parts(bar, scale):
                rectangles.append((x + start, y + 1.5, x + end, y + _ROW_HEIGHT - 1.5, colour))
            y += _ROW_HEIGHT
        _fill(ax, rectangles)


def _label(text: str) -> Paragraph:
    return Paragraph((text, _LABEL), width=22, max_lines=1)


def _longest(bars: list[Bar]) -> int:
    return max(sum(size for _, size in bar) for bar in bars)


def _parts(bar: Bar, scale: float) -> list[tuple[float, float, str]]:
    """The start, end and colour of each."""
    parts, start = [], 0.0
    for colour, size in bar:
        parts.append((start, start + size * scale, colour))
        start += size * scale
    return parts


def _fill(ax: Axes, rectangles: list[_Rectangle]) -> None:
    corners = [[(x0, y0), (x1, y0), (x1, y1), (x0, y1)] for x0, y0, x1, y1, _ in rectangles]
    colours = [colour for *_, colour in rectangles]
    ax.add_collection(PolyCollection(corners, facecolors=colours, linewidths=0), autolim=False)


def _line(ax: Axes, start: tuple[float, float], end: tuple[float, float], colour: str) -> None:
    ax.add_artist(Band(Path([start, end]), 0.7, colour)).set_zorder(2)
