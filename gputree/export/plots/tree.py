"""A tree as boxes and branches."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gputree.export.diagram import check_direction, diagram
from gputree.export.fitted import ClassNames, FittedModel
from gputree.export.plots.canvas import require_matplotlib
from gputree.export.reader import TreeReader

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

DEFAULT_LEAVES = 16
DEFAULT_LEAVES_AT_GIVEN_DEPTH = 128
_MAX_INCHES = 80  # beyond this, bitmaps grow too large to save or open


def plot_tree(
    model: FittedModel,
    *,
    ax: "Axes | None" = None,
    feature_names: Sequence[str] | None = None,
    class_names: ClassNames | None = None,
    max_depth: int | None = None,
    max_leaves: int | None = None,
    max_branches: int | None = 8,
    max_categories: int | None = 4,
    decimals: int | None = None,
    exact_thresholds: bool = False,
    direction: str | None = None,
) -> "Axes":
    """Draw the tree, on a new figure of the size that it needs or scaled to fit `ax`.

    The lightest parts are folded, to leave `max_leaves` ends (16, or 128 if `max_depth` is given)
    and `max_branches` at each test. `direction` is "down" or "right"; by default a tree grows down
    unless that is too wide for a page. The other keywords are those of `export_text`.
    """
    require_matplotlib()
    from gputree.export.plots.tree_drawing import draw_diagram

    if direction is not None:
        check_direction(direction)
    if max_leaves is None:
        max_leaves = DEFAULT_LEAVES if max_depth is None else DEFAULT_LEAVES_AT_GIVEN_DEPTH
    reader = TreeReader(
        model, feature_names, class_names, max_categories, decimals, exact_thresholds
    )
    picture = diagram(reader, max_depth, max_leaves, max_branches)
    if ax is not None:
        return draw_diagram(picture, ax, direction)
    from matplotlib import pyplot

    ax = pyplot.figure().add_axes((0, 0, 1, 1))
    return _at_natural_size(draw_diagram(picture, ax, direction))


def tree_figure(model: FittedModel, max_depth: int | None = None, **options: Any) -> "Figure":
    """`plot_tree`, with its keywords, on a figure that needs no pyplot or display."""
    require_matplotlib()
    from matplotlib.figure import Figure

    figure = Figure(dpi=150)
    ax = figure.add_axes((0, 0, 1, 1))
    _at_natural_size(plot_tree(model, ax=ax, max_depth=max_depth, **options))
    return figure


def _at_natural_size(ax: "Axes") -> "Axes":
    """Size the figure so that a unit of the drawing is a point."""
    points = np.abs(ax.viewLim.size)
    figure: Any = ax.figure
    figure.set_layout_engine("none")
    figure.set_size_inches(points / max(72, points.max() / _MAX_INCHES))
    return ax
