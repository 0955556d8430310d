"""What taking a tree's best leaves first gains over taking rows at random."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier

from gputree.export.colours import FAINT_INK, class_colours
from gputree.export.fitted import ClassNames, FittedModel
from gputree.export.plots.canvas import AS_TEXT, chart_axes, require_matplotlib, short_label
from gputree.export.reader import shown_classes
from gputree.export.segments.gains import Gains, chosen_class, cumulative_gains, ratio
from gputree.export.segments.totals import NodeTotals, node_totals
from gputree.export.wording import count
from gputree.schema import TableLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MEASURES = ("gain", "index", "response")
MAX_CURVES = 10
_MAX_MARKERS = 40
_LABEL_SPACING = 0.035  # as a part of the axes, between the leaves that get their number
_STEPS = np.linspace(0, 1, 201)[1:]


def plot_gains(
    model: FittedModel,
    X: TableLike | None = None,
    y: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    target_class: object = None,
    measure: str = "gain",
    output: int = 0,
    class_names: ClassNames | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot a cumulative measure of `export_nodes` against the share of rows taken.

    `measure` is "gain", "index" or "response"; a regression's response is its mean. Without
    `target_class`, each of the ten largest classes gets a curve. A lone curve has its leaves'
    numbers. The rows are those of training, or else those of X and y.
    """
    require_matplotlib()
    from matplotlib.ticker import PercentFormatter

    if measure not in MEASURES:
        raise ValueError(f"measure must be 'gain', 'index' or 'response'; it is {measure!r}.")
    totals = node_totals(model, X, y, sample_weight, output)
    names = shown_classes(model, class_names)[output] if is_classifier(model) else []
    columns = _columns(model, totals, names, target_class, output)
    curves = {column: cumulative_gains(model, totals, column, output) for column in columns}
    if not names:
        _check_defined(curves[0][1], measure)

    ax, colours = chart_axes(ax, (6.4, 4.6)), class_colours(max(len(names), 1))
    for column, (nodes, gains) in curves.items():
        has_rows = totals.ending.weight[nodes] > 0
        label = short_label(names[column]) if names else "the tree"
        shown = Gains(*(each[has_rows] for each in gains))
        _draw_curve(ax, shown, measure, colours[column], label)
        if len(curves) == 1:
            _number_leaves(ax, nodes[has_rows], shown.coverage, getattr(shown, measure))
    if measure != "response" or len(curves) == 1:
        end = getattr(shown, measure)[-1]
        ends = [0 if measure == "gain" else end, end]
        ax.plot([0, 1], ends, color=FAINT_INK, linestyle="--", linewidth=1, label="at random")

    rows = count(totals.passing.rows.item(0), "given row" if totals.given else "training row")
    ax.set_title(f"On {rows}" + ", by weight" * totals.is_weighted, loc="left", size="small")
    ax.set_xlabel(f"share of the {'weight' if totals.is_weighted else 'rows'}, best leaves first")
    ax.set_ylabel(f"cumulative {'mean' if measure == 'response' and not names else measure}")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    if names or measure != "response":
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    # Passed by hand, as a legend leaves out the names that start with an underscore.
    lines = [line for line in ax.lines if line.get_gid() != "leaves"]
    where: Any = "lower right" if measure == "gain" else "upper right"
    legend = ax.legend(lines, [""] * len(lines), loc=where, frameon=False, fontsize="small")
    for text, line in zip(legend.get_texts(), lines, strict=True):
        text.set(text=line.get_label(), **AS_TEXT)
    return ax


def _columns(
    model: FittedModel, totals: NodeTotals, names: list[str], target_class: object, output: int
) -> list[int]:
    """The classes to draw; [0] for a regression."""
    sizes = totals.ending.amounts.sum(axis=0)
    if target_class is not None:
        if not sizes[number := chosen_class(model, target_class, output)]:
            raise ValueError(f"No row has the class {target_class!r}, so it has no gains.")
        return [number]
    if not names:
        return [0]
    largest = (-sizes).argsort(kind="stable")[:MAX_CURVES]
    if not sizes.any():
        raise ValueError("No row with a weight has one of the model's classes.")
    return sorted(largest[sizes[largest] > 0].tolist())


def _check_defined(gains: Gains, measure: str) -> None:
    if np.isnan(gains.response[-1]):
        raise ValueError(
            "This tree keeps medians or constrained values rather than its nodes' means; give it "
            "a table and its targets."
        )
    if np.isnan(getattr(gains, measure)[-1]):
        raise ValueError(
            f"The {measure} needs a positive total and no leaf with a negative mean; plot the "
            "measure 'response' instead, which is the cumulative mean."
        )


def _draw_curve(ax: "Axes", gains: Gains, measure: str, colour: str, label: str) -> None:
    # Part of a leaf brings that part of its amount, so a ratio curves from one leaf to the next.
    across = np.union1d(gains.coverage, _STEPS)
    at_leaves = gains.response * gains.coverage if measure == "response" else gains.gain
    up = np.interp(across, np.append(0, gains.coverage), np.append(0, at_leaves))
    if measure != "gain":
        up = ratio(up, across)
    start = 0 if measure == "gain" else up[0]
    ax.plot(np.append(0, across), np.append(start, up), color=colour, linewidth=2, label=label)
    if len(gains.coverage) <= _MAX_MARKERS:
        ax.plot(gains.coverage, getattr(gains, measure), "o", color=colour, ms=4, gid="leaves")


def _number_leaves(ax: "Axes", nodes: np.ndarray, across: np.ndarray, up: np.ndarray) -> None:
    if len(nodes) > _MAX_MARKERS:
        return
    is_rising = up[-1] >= up[0]
    places = np.column_stack([across, up / (np.ptp(up) or 1)])
    last = np.full(2, np.inf)
    for node, place, point in zip(nodes, places, zip(across, up, strict=True), strict=True):
        width = _LABEL_SPACING * max(len(str(node)) / 2, 1)
        if (np.abs(place - last) >= (width, _LABEL_SPACING * 1.5)).any():
            last, side = place, "right" if is_rising else "left"
            offset = (-2 if is_rising else 2, 4)
            style: dict[str, Any] = {"ha": side, "size": "x-small", "color": FAINT_INK}
            ax.annotate(str(node), point, offset, textcoords="offset points", **style)
