"""The error of each subtree on the pruning path."""

from typing import TYPE_CHECKING, Any

from sklearn.base import is_classifier

from gputree.algorithms.cart.pruning import pruning_steps
from gputree.export.colours import CLASS_COLOURS, FAINT_INK
from gputree.export.fitted import FittedModel, single_tree
from gputree.export.plots.canvas import chart_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BRIER = "Brier loss"  # which on the training rows is the Gini impurity
_MAX_MARKERS = 60
_MAX_LEAVES_ON_LINEAR_AXIS = 40


def plot_pruning(model: FittedModel, *, ax: "Axes | None" = None) -> "Axes":
    """Plot the training risk of each subtree on the pruning path against its leaves.

    A model fitted with ccp_alpha="cv" or "1se" also shows the cross-validated error, with a band
    of one standard error, and the subtree that was chosen. Any other shows its own subtrees.
    The training risk is left out where it is not the loss that cross-validation measured.
    """
    tree = single_tree(model)
    if not hasattr(model, "ccp_alpha_"):
        raise TypeError(
            f"{type(model).__name__} is not pruned by cost-complexity, so it has no pruning curve."
        )
    results = getattr(model, "cv_results_", None)
    if results is None:
        steps = pruning_steps(tree, model.pruning_risk)
        n_leaves, risks = steps.n_leaves, steps.risks
    else:
        n_leaves, risks = results["n_leaves"], results["train_risk"]

    ax = chart_axes(ax)
    style: dict[str, Any] = {"marker": "o" if len(risks) <= _MAX_MARKERS else "", "markersize": 4}
    criterion = getattr(model, "criterion", "squared_error").replace("_", " ")
    risk = "error rate" if model.pruning_risk == "error" else criterion.replace("gini", BRIER)
    loss = risk if results is None else _held_out_loss(model, risk)
    if model.pruning_risk == "error" and tree.costs is not None:
        risk = loss = "mean cost of mistakes"
    if loss == risk:
        ax.plot(n_leaves, risks, color=CLASS_COLOURS[0], label="training", **style)
    if results is not None:
        error, colour = results["cv_error"], CLASS_COLOURS[1]
        is_paired = model.pruning_risk == "impurity" and "cv_difference_error" in results
        spread = results["cv_difference_error" if is_paired else "cv_standard_error"]
        ax.plot(n_leaves, error, color=colour, label="cross-validated ± 1 SE", **style)
        ax.fill_between(n_leaves, error - spread, error + spread, color=colour, alpha=0.2, lw=0)
        chosen = tree.n_leaves
        label = f"chosen: {chosen:,} {'leaf' if chosen == 1 else 'leaves'}"
        label += f", alpha {model.ccp_alpha_:.3g}"
        ax.axvline(chosen, color=FAINT_INK, linestyle="--", linewidth=1, label=label)

    if n_leaves.max() > _MAX_LEAVES_ON_LINEAR_AXIS:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.tick_params(axis="x", which="minor", labelbottom=False)
    else:
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.set(xlabel="leaves", ylabel=loss)
    ax.legend(edgecolor="none", framealpha=0.9)
    return ax


def _held_out_loss(model: FittedModel, risk: str) -> str:
    if not is_classifier(model):
        return risk
    # Models saved by version 0.2.0 lack this column, and were all scored by their error rate.
    is_brier = model.pruning_risk == "impurity" and "cv_difference_error" in model.cv_results_
    return BRIER if is_brier else "error rate"
