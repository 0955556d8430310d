"""Feature importances as bars."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from gputree.export import wording
from gputree.export.colours import CLASS_COLOURS, FAINT_INK, LINE
from gputree.export.fitted import FittedModel
from gputree.export.plots.canvas import AS_TEXT, chart_axes, short_label
from gputree.export.reader import check_counts, shown_features

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_importances(
    model: FittedModel,
    *,
    ax: "Axes | None" = None,
    feature_names: Sequence[str] | None = None,
    max_features: int | None = 20,
) -> "Axes":
    """Plot `feature_importances_`, largest first. Those beyond `max_features` share one bar."""
    check_counts(1, max_features=max_features)
    importances = np.asarray(model.feature_importances_)
    names = shown_features(model, feature_names)
    order = (-importances).argsort(kind="stable")
    shown = order[:max_features]
    labels, lengths = [short_label(names[at]) for at in shown], importances[shown].tolist()
    colours = [CLASS_COLOURS[0]] * len(shown)
    if len(rest := order[len(shown) :]):
        labels.append(wording.count(len(rest), "other feature"))
        lengths.append(importances[rest].sum())
        colours.append(LINE)

    row_inches = 0.42 if any("\n" in label for label in labels) else 0.28
    ax = chart_axes(ax, (7.0, 0.9 + row_inches * len(labels)))
    bars = ax.barh(range(len(labels)), lengths, height=0.7, color=colours)
    ax.bar_label(bars, [f"{length:.3f}" for length in lengths], padding=3, color=FAINT_INK)
    ax.set_yticks(range(len(labels)), labels, **AS_TEXT)
    ax.set(xlabel="importance", xlim=(0, 1.12 * max(lengths) or 1), ylim=(len(labels) - 0.4, -0.6))
    return ax
