"""What a model predicts over one or two features, with the rows on top."""

from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier

from gputree.export.colours import CLASS_COLOURS, FAINT_INK, VALUE_SCALE, class_colours, tint
from gputree.export.diagram import MAX_LEGEND_ENTRIES
from gputree.export.fitted import (
    ClassNames,
    FittedModel,
    check_output,
    fitted_trees,
    output_classes,
)
from gputree.export.plots.canvas import AS_TEXT, chart_axes, require_matplotlib, short_label
from gputree.export.plots.feature_axis import FeatureAxis, feature_axis
from gputree.export.plots.surface import Surface, dense
from gputree.export.reader import check_counts, shown_classes, shown_features
from gputree.schema import TableLike
from gputree.schema.columns import CategoryColumn, Column, learn_column
from gputree.schema.sources import open_source
from gputree.schema.values import Values
from gputree.tree import NONE_MISSING, Tree

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CELLS_PER_AXIS = {1: 1000, 2: 200}  # by the number of axes
_LEVEL_INCHES = 0.25
_DOTS: dict[str, Any] = {"s": 16, "edgecolors": "white", "linewidths": 0.4, "zorder": 3}


def plot_fit(
    model: FittedModel,
    X: TableLike,
    y: ArrayLike | None = None,
    *,
    features: Sequence[str | int] | str | int | None = None,
    ax: "Axes | None" = None,
    feature_names: Sequence[str] | None = None,
    class_names: ClassNames | None = None,
    output: int = 0,
    max_points: int | None = 2000,
) -> "Axes":
    """Plot the predictions over one feature as steps, or over two as regions.

    `features` are names or positions; by default the two most important. The others are held at
    their median in X, or their commonest category. With y, up to `max_points` rows are drawn.
    """
    require_matplotlib()
    check_counts(0, max_points=max_points)
    trees, schema = fitted_trees(model), model.schema_
    names = shown_features(model, feature_names)
    labels = shown_classes(model, class_names) if is_classifier(model) else []
    check_output(model, output)
    chosen = _chosen_features(model, names, features)
    table = schema.encode(X, type(model).__name__)
    source = schema.aligned(open_source(X), type(model).__name__)
    axes = {
        at: feature_axis(
            short_label(names[at]),
            *_with_levels(schema.columns[at], dense(table[:, [at]]).ravel(), source.column(at)),
            source.column(at),
            np.concatenate([_thresholds(tree, at) for tree in trees]),
            _CELLS_PER_AXIS[len(chosen)],
        )
        for at in chosen
    }
    for at, axis in axes.items():
        if len(axis.codes) > 1 and not _has_gaps(dense(table[:, [at]]), trees, at):
            axes[at] = axis.without_missing()
    surface = Surface(model, table, axes, output)
    rows, targets = _drawn_rows(y, table.shape[0], model.n_outputs_, max_points)
    points = [axis.positions[rows] for axis in surface.axes]

    ax = chart_axes(ax, _inches(*surface.axes))
    if labels:
        classes = output_classes(model, output)
        _draw_classes(ax, surface, points, targets[:, output], classes, labels[output])
    else:
        _draw_values(ax, surface, points, targets[:, output].astype(np.float64))
    for axis, own in zip(surface.axes, (ax.xaxis, ax.yaxis), strict=False):
        axis.label(own)
    if schema.n_features > len(chosen):
        ax.set_title("Other features at their median or commonest value", loc="left", size="small")
    return ax


def _has_gaps(cells: np.ndarray, trees: list[Tree], feature: int) -> bool:
    """Whether the rows have a missing value in this column, or a test met one in training."""
    met = ((tree.missing_seen[tree.feature == feature] != NONE_MISSING).any() for tree in trees)
    return bool(np.isnan(cells).any()) or any(met)


def _inches(across: FeatureAxis, up: FeatureAxis | None = None) -> tuple[float, float]:
    """A figure with room for the names of the categories."""
    width, height = max(7.0, 1.5 + _LEVEL_INCHES * len(across.levels)), 4.2
    if up:
        width, height = width + up.label_inches, max(5.0, 1 + _LEVEL_INCHES * len(up.levels))
    return width, height + across.label_inches * across.is_crowded


def _with_levels(column: Column, codes: np.ndarray, values: Values) -> tuple[Column, np.ndarray]:
    """A model file lacks the categories that the model does not read, so the rows supply them."""
    is_withheld = isinstance(column, CategoryColumn) and column.is_withheld
    return learn_column(values, is_coded=True) if is_withheld else (column, codes)


def _thresholds(tree: Tree, feature: int) -> np.ndarray:
    tested, low, high = tree.cuts()
    return tree.threshold_between(low[tested == feature], high[tested == feature])


def _chosen_features(model: FittedModel, names: list[str], features: Any) -> list[int]:
    if features is None:
        return sorted((-model.feature_importances_).argsort(kind="stable")[:2].tolist())
    positions: dict[object, object] = {
        name: at for own in (model.schema_.names, names) for at, name in enumerate(own or ())
    }
    chosen: list[int] = []
    for feature in [features] if isinstance(features, str | Integral) else features:
        at = positions.get(feature, feature)
        if not (isinstance(at, Integral) and 0 <= int(at) < len(names)):
            raise ValueError(
                f"features holds {feature!r}, which is neither the name nor the position of one "
                f"of the model's {len(names)} features."
            )
        chosen.append(int(at))
    if len(chosen) not in _CELLS_PER_AXIS or len(set(chosen)) < len(chosen):
        raise ValueError(f"features must be one feature or two different ones; it is {features!r}.")
    return chosen


def _drawn_rows(
    y: ArrayLike | None, n_rows: int, n_outputs: int, max_points: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """A sample of the rows, shuffled so that no class covers the others, and their targets."""
    if y is None:
        return np.empty(0, np.intp), np.empty((0, n_outputs))
    targets = np.asarray(y)
    if targets.shape[:1] != (n_rows,) or targets.size != n_rows * n_outputs:
        raise ValueError(
            f"y has shape {targets.shape}, but X has {n_rows} rows and the model "
            f"{n_outputs} output(s)."
        )
    rows = np.random.default_rng(0).permutation(n_rows)[:max_points]
    return rows, targets.reshape(n_rows, n_outputs)[rows]


def _draw_values(ax: "Axes", surface: Surface, points: list[np.ndarray], y: np.ndarray) -> None:
    from matplotlib.colors import LinearSegmentedColormap

    predicted, edges = surface.predictions(), [axis.edges for axis in surface.axes]
    if len(edges) == 1:
        ax.scatter(points[0], y, color=tint(CLASS_COLOURS[0], 0.7), **_DOTS)
        _draw_steps(ax, surface.axes[0], predicted, CLASS_COLOURS[3])
        ax.set_ylabel("prediction")
        return
    scale = LinearSegmentedColormap.from_list("values", VALUE_SCALE)
    # Dots share the scale, so it spans most of their targets too. Arrows mark that some lie beyond.
    known = y[np.isfinite(y)]
    usual = np.append(np.quantile(known, [0.02, 0.98]) if len(known) else [], predicted)
    low, high = usual.min(), usual.max()
    mesh = ax.pcolormesh(*edges, predicted, cmap=scale, vmin=low, vmax=high, rasterized=True)
    ax.scatter(points[0], points[1], c=y, cmap=scale, **_DOTS).set_norm(mesh.norm)
    arrows = ("neither", "min", "max", "both")[(known < low).any() + 2 * (known > high).any()]
    label = "prediction; in dots, the target" if len(y) else "prediction"
    ax.figure.colorbar(mesh, ax=ax, label=label, extend=arrows)


def _draw_classes(
    ax: "Axes",
    surface: Surface,
    points: list[np.ndarray],
    y: np.ndarray,
    classes: np.ndarray,
    names: list[str],
) -> None:
    from matplotlib.colors import ListedColormap, NoNorm
    from matplotlib.patches import Patch

    colours, edges = class_colours(len(classes)), [axis.edges for axis in surface.axes]
    number_of = {label: at for at, label in enumerate(np.asarray(classes).tolist())}
    actual = np.array([number_of.get(label, -1) for label in y.tolist()], np.intp)
    dot_colours = np.array([*colours, FAINT_INK])[actual].tolist()  # grey for an unknown class
    if len(edges) == 1:
        probabilities = surface.probabilities()
        for colour, own in zip(colours, probabilities.T, strict=True):
            _draw_steps(ax, surface.axes[0], own, colour)
        prominence = probabilities.sum(axis=0)
        below_zero = -0.05 - 0.12 * (actual + 0.5) / len(classes)  # a row of dots for each class
        ax.scatter(points[0], below_zero, color=dot_colours, **_DOTS)
        ax.set(ylabel="probability", yticks=np.linspace(0, 1, 5))
    else:
        predicted = np.vectorize(number_of.get, otypes=[np.intp])(surface.predictions())
        grounds = ListedColormap([tint(colour, 0.3) for colour in colours])
        ax.pcolormesh(*edges, predicted, cmap=grounds, norm=NoNorm(), rasterized=True)
        prominence = np.bincount(predicted.ravel(), minlength=len(classes))
        ax.scatter(points[0], points[1], color=dot_colours, **_DOTS)

    shown = sorted((-prominence).argsort(kind="stable")[:MAX_LEGEND_ENTRIES].tolist())
    legend = ax.legend(
        [Patch(color=colours[at]) for at in shown],
        [""] * len(shown),
        title=f"{len(shown)} of {len(classes):,} classes" if len(shown) < len(classes) else None,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize="small",
        handlelength=0.9,
    )
    for text, at in zip(legend.get_texts(), shown, strict=True):
        text.set(text=short_label(names[at]), **AS_TEXT)


def _draw_steps(ax: "Axes", axis: FeatureAxis, values: np.ndarray, colour: str) -> None:
    n_known = len(values) - axis.has_missing
    for cells in (slice(0, n_known), slice(n_known, len(values))):
        if len(own := values[cells]):
            edges = axis.edges[cells.start : cells.stop + 1]
            ax.stairs(own, edges, baseline=None, color=colour, linewidth=2, zorder=4)
