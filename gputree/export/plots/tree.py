"""A tree as boxes and branches."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gputree.export.diagram import check_direction, diagram
from gputree.export.fitted import ClassNames, FittedModel
from gputree.export.plots.canvas import require_matplotlib
from gputree.export.plots.distributions import distributions
from gputree.export.plots.highlight import chosen_row, highlight
from gputree.export.reader import TreeReader
from gputree.export.segments.rows import RoutedRows, read_outcomes
from gputree.export.wording import count
from gputree.schema import TableLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

DEFAULT_LEAVES = 16
DEFAULT_LEAVES_AT_GIVEN_DEPTH = 128
_MAX_INCHES = 80  # beyond this, bitmaps grow too large to save or open


def plot_tree(
    model: FittedModel,
    X: TableLike | None = None,
    y: ArrayLike | None = None,
    *,
    row: Any = None,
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

    With X and y, each test shows how their rows are spread over its column, by class or by mean.
    `row` marks the path of one row: its position in X, or its values as a table, a series, a
    mapping or a list.
    """
    require_matplotlib()
    from gputree.export.plots.tree_drawing import draw_diagram

    if direction is not None:
        check_direction(direction)
    if max_leaves is None:
        max_leaves = DEFAULT_LEAVES if max_depth is None else DEFAULT_LEAVES_AT_GIVEN_DEPTH
    reader = TreeReader(
        model,
        feature_names,
        class_names,
        max_categories,
        decimals,
        exact_thresholds,
        as_trained=True,
    )
    if X is None and y is not None:
        raise ValueError("y was given without X, the table that it belongs to.")
    if X is not None and y is None and row is None:
        raise ValueError("X was given without y, by which the tests' distributions are coloured.")
    rows, marked, spreads = None if X is None else RoutedRows(model, X), None, {}
    if row is not None:
        table, at = chosen_row(model, row, rows)
        reader.surprises, marked = table.surprises(at), highlight(model, reader, table, at)
    picture = diagram(reader, max_depth, max_leaves, max_branches, marked.path if marked else ())
    notes = [marked.caption] if marked else []
    if rows is not None and y is not None:
        targets = read_outcomes(model, y, None, len(rows), 0).targets
        tests = [
            each.node for each in picture.cards if each.kind == "test" and each.node is not None
        ]
        spreads = distributions(reader, rows, targets, tests)
        notes.append(
            f"The charts count the {count(len(rows), 'given row')}; the figures are from training."
        )
    picture = picture._replace(caption=" ".join([*notes, picture.caption]).strip())
    if ax is not None:
        return draw_diagram(picture, ax, direction, spreads, marked)
    from matplotlib import pyplot

    ax = pyplot.figure().add_axes((0, 0, 1, 1))
    return _at_natural_size(draw_diagram(picture, ax, direction, spreads, marked))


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
