"""SHAP values. Only the compiled loops find them, whichever backend a model uses."""

import numpy as np

from gputree.cells import HostTable
from gputree.tree import Tree
from gputree.tree.forest import Forest


def shap_values(
    model: Tree | Forest, table: HostTable, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The values, shaped (rows, features, outputs), and each output's base value."""
    from gputree.backends.numba.shapley import blocks  # which imports Numba

    return blocks.shap_values(model, table, n_jobs or -1)
