"""A model's score beside that of a baseline that ignores the features."""

import numpy as np

from gputree.estimators.base import BaseModel


def describe_score(model: BaseModel, actual: np.ndarray, predicted: np.ndarray) -> str:
    """The baseline is the model's own, so it too rests on the training rows."""
    baseline, statistic = model._baseline()
    if hasattr(model, "classes_"):
        commonest = model.classes_.tolist()[baseline.argmax()]
        return (
            f"accuracy {np.mean(predicted == actual):.1%} "
            f"(baseline {np.mean(actual == commonest):.1%}, always predicting {commonest!r})"
        )
    is_median = statistic == "median"
    name, measure = ("MAE", _mean_absolute) if is_median else ("RMSE", _root_mean_square)
    [constant] = baseline
    return (
        f"{name} {measure(predicted - actual):.5g} (baseline {measure(constant - actual):.5g}, "
        f"always predicting the {statistic}, {constant:.5g})"
    )


def _root_mean_square(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def _mean_absolute(errors: np.ndarray) -> float:
    return float(np.mean(np.abs(errors)))
