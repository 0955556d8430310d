"""Text and lines whose sizes are in data units, so that they scale with the boxes around them."""

from functools import cached_property
from typing import Literal, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.font_manager import FontProperties
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from gputree.export.diagram import wrapped
from gputree.export.plots.canvas import AS_TEXT

_LINE_HEIGHT = 1.3
_HINTING_ALLOWANCE = 1.04  # letters fitted to pixels can be wider than their outlines
_SMALLEST_POINTS = 1  # matplotlib enlarges smaller text to this


class Style(NamedTuple):
    size: float
    colour: str
    weight: str = "normal"
    slant: Literal["normal", "italic"] = "normal"

    def font(self) -> FontProperties:
        return FontProperties(size=self.size, weight=self.weight, style=self.slant)


class Paragraph:
    """Lines, each in its own style."""

    def __init__(self, *parts: tuple[str, Style], width: int = 24, max_lines: int = 3) -> None:
        self._lines = [
            (line, style)
            for text, style in parts
            if text
            for line in wrapped(text, width, max_lines)
        ]
        self.height = sum(style.size * _LINE_HEIGHT for _, style in self._lines)

    @cached_property
    def width(self) -> float:
        measure = text_to_path.get_text_width_height_descent
        widths = (measure(line, style.font(), ismath=False)[0] for line, style in self._lines)
        return max(widths, default=0) * _HINTING_ALLOWANCE

    def draw(self, ax: Axes, x: float, top: float, align: str = "center") -> None:
        for line, style in self._lines:
            ax.add_artist(_ScalingText(x, top + style.size, line, style, align))
            top += style.size * _LINE_HEIGHT


class _ScalingText(Text):
    def __init__(self, x: float, baseline: float, text: str, style: Style, align: str) -> None:
        font = style.font()
        super().__init__(x, baseline, text, color=style.colour, fontproperties=font, **AS_TEXT)
        self.set(horizontalalignment=align, clip_on=True, in_layout=False)
        self._units = style.size

    def draw(self, renderer: RendererBase) -> None:
        if (points := self._units * _points_per_unit(self)) >= _SMALLEST_POINTS:
            self.get_fontproperties().set_size(points)
            super().draw(renderer)


class Band(PathPatch):
    def __init__(self, path: Path, thickness: float, colour: str) -> None:
        super().__init__(path, fill=False, edgecolor=colour, capstyle="butt")
        self._units = thickness

    def draw(self, renderer: RendererBase) -> None:
        self.set_linewidth(self._units * _points_per_unit(self))
        super().draw(renderer)


def _points_per_unit(artist: Artist) -> float:
    """At the axes' present size and zoom."""
    assert artist.axes is not None
    return abs(artist.axes.transData.get_affine().get_matrix()[0, 0]) * 72 / artist.axes.figure.dpi
