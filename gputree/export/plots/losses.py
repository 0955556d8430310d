"""A boosted model's loss by round."""

from typing import TYPE_CHECKING

import numpy as np

from gputree.export.colours import CLASS_COLOURS, FAINT_INK
from gputree.export.fitted import FittedModel, is_boosted, require_fitted
from gputree.export.loss_curves import HELD_OUT, OUT_OF_BAG, TRAINING, loss_curves, loss_name
from gputree.export.plots.canvas import chart_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOURS = dict(zip((TRAINING, HELD_OUT, OUT_OF_BAG), CLASS_COLOURS, strict=False))
_MAX_MARKERS = 30


def plot_losses(model: FittedModel, *, ax: "Axes | None" = None) -> "Axes":
    """Plot a boosted model's mean loss on its training rows after each round.

    With `subsample`, the rows out of each round's bag get a line too. So do held-out rows, from
    early stopping or `X_val`, and the round where their loss is lowest is marked.
    """
    require_fitted(model)
    if not is_boosted(model):
        raise TypeError(f"{type(model).__name__} is not boosted, so it has no loss by round.")
    curves, ax = loss_curves(model), chart_axes(ax)
    for rows, curve in curves.items():
        rounds, marker = np.arange(1, len(curve) + 1), "o" * (len(curve) <= _MAX_MARKERS)
        ax.plot(rounds, curve, color=_COLOURS[rows], label=rows, marker=marker, markersize=4)
    if HELD_OUT in curves:
        best = np.nanargmin(curves[HELD_OUT]).item()
        label = f"lowest held out: {curves[HELD_OUT][best]:.4g}, after {best + 1:,}"
        ax.axvline(best + 1, color=FAINT_INK, linestyle="--", linewidth=1, label=label)
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.set(xlabel="rounds", ylabel=loss_name(model))
    ax.legend(edgecolor="none", framealpha=0.9)
    return ax
