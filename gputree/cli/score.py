"""A model's score beside that of a baseline that ignores the features."""

import numpy as np

from gputree.estimators.base import BaseModel
from gputree.export.fitted import fitted_trees, root_value


def describe_score(model: BaseModel, actual: np.ndarray, predicted: np.ndarray) -> str:
    """The baseline predicts what the model's root does, so it too rests on the training rows."""
    root = root_value(model)
    if hasattr(model, "classes_"):
        commonest = model.classes_.tolist()[root.argmax()]
        return (
            f"accuracy {np.mean(predicted == actual):.1%} "
            f"(baseline {np.mean(actual == commonest):.1%}, always predicting {commonest!r})"
        )
    name, measure, centre = (
        ("MAE", _mean_absolute, "median")
        if fitted_trees(model)[0].targets.criterion == "absolute_error"
        else ("RMSE", _root_mean_square, "mean")
    )
    return (
        f"{name} {measure(predicted - actual):.5g} (baseline {measure(root[0] - actual):.5g}, "
        f"always predicting the {centre}, {root[0]:.5g})"
    )


def _root_mean_square(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def _mean_absolute(errors: np.ndarray) -> float:
    return float(np.mean(np.abs(errors)))
