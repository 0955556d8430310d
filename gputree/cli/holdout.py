"""Holds out rows, so that a model can be scored on rows that it has not seen."""

import numpy as np
import pyarrow.compute as pc

MIN_ROWS_TO_HOLD_OUT = 10
_HOLD_OUT_EVERY = 5


def pick_held_out(y: np.ndarray, task: str, seed: int) -> np.ndarray:
    """A mask of a fifth of the rows; each class gives about a fifth of its own."""
    order = np.random.default_rng(seed).permutation(len(y))
    if task == "classification":
        classes = pc.dictionary_encode(y).indices.to_numpy()
        order = order[np.argsort(classes[order], kind="stable")]
    is_held_out = np.zeros(len(y), dtype=bool)
    is_held_out[order[_HOLD_OUT_EVERY - 1 :: _HOLD_OUT_EVERY]] = True
    return is_held_out
