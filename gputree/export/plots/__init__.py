"""Plots on matplotlib, which is imported only when one is drawn."""

from gputree.export.plots.fit import plot_fit
from gputree.export.plots.gains import plot_gains
from gputree.export.plots.importances import plot_importances
from gputree.export.plots.losses import plot_losses
from gputree.export.plots.pruning import plot_pruning
from gputree.export.plots.tree import plot_tree, tree_figure

__all__ = [
    "plot_fit",
    "plot_gains",
    "plot_importances",
    "plot_losses",
    "plot_pruning",
    "plot_tree",
    "tree_figure",
]
