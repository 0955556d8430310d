"""Sets rows aside, and scores predictions for them beside a baseline that ignores the features."""

import numpy as np

MIN_ROWS_TO_HOLD_OUT = 10
_HOLD_OUT_EVERY = 5


def split_rows(y: np.ndarray, task: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Training rows and held-out rows; each class gives about a fifth of its own."""
    is_held_out = np.zeros(len(y), dtype=bool)
    if len(y) >= MIN_ROWS_TO_HOLD_OUT:
        order = np.random.default_rng(seed).permutation(len(y))
        if task == "classification":
            order = order[np.argsort(y[order], kind="stable")]
        is_held_out[order[_HOLD_OUT_EVERY - 1 :: _HOLD_OUT_EVERY]] = True
    return np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)


def describe_score(
    task: str, y_train: np.ndarray, y_held_out: np.ndarray, predicted: np.ndarray
) -> str:
    if task == "classification":
        labels, counts = np.unique(y_train, return_counts=True)
        commonest = labels[np.argmax(counts)]
        return (
            f"accuracy {np.mean(predicted == y_held_out):.1%} (baseline "
            f"{np.mean(y_held_out == commonest):.1%}, always predicting {commonest.item()!r})"
        )
    mean = y_train.mean()
    return (
        f"RMSE {_root_mean_square(predicted - y_held_out):.5g} (baseline "
        f"{_root_mean_square(mean - y_held_out):.5g}, always predicting the mean, {mean:.5g})"
    )


def _root_mean_square(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))
