"""Holds out rows, so that a model can be scored on rows that it has not seen."""

import numpy as np
import pyarrow.compute as pc

MIN_ROWS_TO_HOLD_OUT = 10
N_PARTS = 5


def pick_held_out(y: np.ndarray, task: str, seed: int) -> np.ndarray:
    """A mask of a fifth of the rows; each class gives about a fifth of its own."""
    return deal_rows(y, task, seed, N_PARTS) == N_PARTS - 1


def deal_rows(y: np.ndarray, task: str, seed: int, n_parts: int) -> np.ndarray:
    """A random part for each row. Every class is spread evenly over the parts."""
    order = np.random.default_rng(seed).permutation(len(y))
    if task == "classification":
        order = order[np.argsort(_class_numbers(y)[order], kind="stable")]
    part = np.empty(len(y), np.intp)
    part[order] = np.arange(len(y)) % n_parts
    return part


def first_of_each_class(y: np.ndarray, task: str) -> np.ndarray:
    """A mask, which is empty for a regression."""
    is_first = np.zeros(len(y), bool)
    if task == "classification":
        is_first[np.unique(_class_numbers(y), return_index=True)[1]] = True
    return is_first


def _class_numbers(y: np.ndarray) -> np.ndarray:
    return pc.dictionary_encode(y).indices.to_numpy()
