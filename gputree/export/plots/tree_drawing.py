"""Places a diagram's cards and draws them. Lengths are points at natural size; y runs down."""

import textwrap
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyBboxPatch, Rectangle
from matplotlib.path import Path

from gputree.export.colours import FAINT_INK, HIGHLIGHT, INK, tint
from gputree.export.conditions import OR_MISSING
from gputree.export.diagram import LABEL_WIDTH, TERM_WIDTH, Card, Diagram, Highlight
from gputree.export.layout import tidy_centres
from gputree.export.plots.distributions import Distribution
from gputree.export.plots.insets import inset
from gputree.export.plots.scaling import Band, Paragraph, Style

_TITLE, _NOTE = Style(10, INK, weight="bold"), Style(8.5, FAINT_INK)
_BRANCH, _MISSING = Style(9.5, INK), Style(8, FAINT_INK, slant="italic")
_HEADING, _CELL = Style(7.5, FAINT_INK), Style(8.5, HIGHLIGHT, slant="italic")
_MARK_WIDTH = 1.8
_PAGE_WIDTH = 12 * 72
_MARGIN, _GAP, _PADDING, _LABEL_GAP, _BEND = 12, 9, 6, 3, 38
_BAR_HEIGHT, _MIN_WIDTH, _SWATCH = 5, 64, 9
_CAPTION_WIDTH, _CAPTION_LETTER = 56, 4.6  # the fewest letters of a line, and the room for one
_THINNEST, _THICKEST = 0.9, 12  # of a branch


class _Box:
    """A card, and the label of the branch that leads to it. Sizes are (width, height)."""

    def __init__(self, card: Card, spread: Distribution | None, marked: Highlight | None) -> None:
        self.card, self.inset = card, inset(spread) if spread else None
        self.is_marked = marked is not None and card.node in marked.path
        lines = [(card.heading, _HEADING), *((line, _TITLE) for line in card.title_lines)]
        if marked and card.kind == "test" and card.node in marked.cells:
            lines.append((f"this row: {marked.cells[card.node]}", _CELL))
        lines += [(note, _NOTE) for note in card.small_print]
        self.text = Paragraph(*lines, width=TERM_WIDTH if card.parts else LABEL_WIDTH)
        self.label = Paragraph(
            (card.branch, _BRANCH), (OR_MISSING.strip() * card.or_missing, _MISSING), max_lines=7
        )
        height = self.text.height + 1.5 * _PADDING + (_BAR_HEIGHT + 3) * bool(card.bar)
        width = self.text.width
        if self.inset:
            width, height = max(width, self.inset.width), height + self.inset.height + _LABEL_GAP
        self.size = max(width + 2 * _PADDING, _MIN_WIDTH), height
        self.label_size = self.label.width + 2 * _LABEL_GAP, self.label.height + 2 * _LABEL_GAP


class _Places(NamedTuple):
    """For each box. Coordinates are across the levels, and along the paths."""

    across: np.ndarray
    bend_start: np.ndarray  # the stretch in which its branch curves, clear of every box
    label_start: np.ndarray
    card_start: np.ndarray
    card_end: np.ndarray
    extent: tuple[float, float]


def draw_diagram(
    picture: Diagram,
    ax: Axes,
    direction: str | None,
    spreads: dict[Any, Distribution],
    marked: Highlight | None,
) -> Axes:
    """`spreads` are by node."""
    boxes = [_Box(card, spreads.get(card.node), marked) for card in picture.cards]
    down, right = _place(boxes, 1), _place(boxes, -1)
    fits_down = down.extent[0] <= max(_PAGE_WIDTH, right.extent[1])
    order = 1 if direction == "down" or (direction is None and fits_down) else -1
    places = down if order == 1 else right

    _draw_branches(ax, boxes, places, order)
    for at, box in enumerate(boxes):
        across, start = places.across[at], places.card_start[at]
        _draw_card(ax, box, *(across, (start + places.card_end[at]) / 2)[::order])
        x, y = (across, (places.label_start[at] + start) / 2)[::order]
        box.label.draw(ax, x, y - box.label.height / 2)
    width, height = _draw_footer(ax, picture, *places.extent[::order])
    ax.set(xlim=(-_MARGIN, width + _MARGIN), ylim=(height + _MARGIN, -_MARGIN), aspect="equal")
    ax.set_axis_off()
    return ax


def _place(boxes: list[_Box], order: int) -> _Places:
    """`order` is 1 for a tree that grows down, and -1 to swap x and y."""
    parents = [box.card.parent for box in boxes]
    depths = np.zeros(len(boxes), np.intp)
    for at in range(1, len(boxes)):
        depths[at] = depths[parents[at]] + 1
    breadths, lengths = np.array([box.size[::order] for box in boxes]).T
    label_breadths, label_lengths = np.array([box.label_size[::order] for box in boxes]).T
    breadths = np.maximum(breadths, label_breadths)
    across = tidy_centres(parents, breadths.tolist(), _GAP)

    firsts = np.flatnonzero(np.diff(depths, prepend=-1))
    cards, labels = (np.maximum.reduceat(each, firsts) for each in (lengths, label_lengths))
    level_ends = np.cumsum(_BEND + labels + cards) - _BEND - labels[0]
    starts = (level_ends - cards)[depths]
    extent = (across + breadths / 2).max(), level_ends[-1]
    bends = level_ends[depths - 1]
    return _Places(across, bends, starts - label_lengths, starts, starts + lengths, extent)


def _draw_branches(ax: Axes, boxes: list[_Box], places: _Places, order: int) -> None:
    """Bands as thick as the weight that they carry, which leave their test side by side."""
    cards = [box.card for box in boxes]
    edges = places.across - _THICKEST / 2 * np.array([card.share for card in cards])
    steps = [Path.MOVETO, Path.LINETO, Path.CURVE4, Path.CURVE4, Path.CURVE4, Path.LINETO]
    for at, card in enumerate(cards[1:], 1):
        thickness = _THICKEST * card.share
        across = [edges[card.parent] + thickness / 2] * 3 + [places.across[at]] * 3
        edges[card.parent] += thickness
        bend = places.bend_start[at] + _BEND * np.array([0, 0.55, 0.45, 1])
        along = [places.card_end[card.parent], *bend, places.label_start[at]]
        path = Path(np.column_stack([across, along])[:, ::order], steps)
        ax.add_artist(Band(path, max(thickness, _THINNEST), tint(card.colour, 0.45)))
        if boxes[at].is_marked:
            ax.add_artist(Band(path, _MARK_WIDTH, HIGHLIGHT)).set_zorder(2)


def _draw_card(ax: Axes, box: _Box, x: float, y: float) -> None:
    card, (width, height) = box.card, box.size
    frame = FancyBboxPatch(
        (x - width / 2, y - height / 2),
        width,
        height,
        boxstyle="round,pad=0,rounding_size=5",
        facecolor=card.ground,
        edgecolor=HIGHLIGHT if box.is_marked else card.border,
        linestyle="--" if card.kind == "folded" else "-",
        linewidth=_MARK_WIDTH if box.is_marked else 0.9,
    )
    ax.add_artist(frame)
    box.text.draw(ax, x, y - height / 2 + _PADDING / 2)
    left, top = x - width / 2 + _PADDING, y + height / 2 - _PADDING - _BAR_HEIGHT
    full = width - 2 * _PADDING
    if box.inset:
        box.inset.draw(ax, left, top + _BAR_HEIGHT - box.inset.height, full)
        top -= box.inset.height + _LABEL_GAP
    if card.bar:
        ax.add_artist(Rectangle((left, top), full, _BAR_HEIGHT, color=card.track, linewidth=0))
    for colour, length in card.bar:
        ax.add_artist(Rectangle((left, top), full * length, _BAR_HEIGHT, color=colour, linewidth=0))
        left += full * length


def _draw_footer(ax: Axes, picture: Diagram, width: float, height: float) -> tuple[float, float]:
    """The legend and the caption, below a tree of this size. Returns the size with them."""
    x, top, line_height = 0.0, height + _MARGIN, 1.6 * _NOTE.size
    for colour, meaning in picture.legend:
        text = Paragraph((meaning, _NOTE), width=40, max_lines=1)
        length = _SWATCH + _LABEL_GAP + text.width
        if x and x + length > width:
            x, top = 0, top + line_height
        ax.add_artist(Rectangle((x, top + 1), _SWATCH, _SWATCH, color=colour, linewidth=0))
        text.draw(ax, x + _SWATCH + _LABEL_GAP, top, "left")
        width, x = max(width, x + length), x + length + _MARGIN
    top += line_height
    for line in textwrap.wrap(picture.caption, max(int(width / _CAPTION_LETTER), _CAPTION_WIDTH)):
        text = Paragraph((line, _MISSING), width=len(line))
        text.draw(ax, 0, top, "left")
        width, top = max(width, text.width), top + text.height
    return width, top
