"""A model's score beside that of a baseline that ignores the features."""

import numpy as np

from gputree.estimators.base import BaseModel
from gputree.export.fitted import class_costs
from gputree.tree.decision import predicted_class


def describe_score(model: BaseModel, actual: np.ndarray, predicted: np.ndarray) -> str:
    """The baseline is the model's own, so it too rests on the training rows."""
    baseline, statistic = model._baseline()
    if hasattr(model, "classes_"):
        commonest = model.classes_.tolist()[baseline.argmax()]
        return (
            f"accuracy {np.mean(predicted == actual):.1%} "
            f"(baseline {np.mean(actual == commonest):.1%}, always predicting {commonest!r})"
        ) + _describe_cost(model, actual, predicted)
    is_median = statistic == "median"
    name, measure = ("MAE", _mean_absolute) if is_median else ("RMSE", _root_mean_square)
    [constant] = baseline
    return (
        f"{name} {measure(predicted - actual):.5g} (baseline {measure(constant - actual):.5g}, "
        f"always predicting the {statistic}, {constant:.5g})"
    )


def total_costs(model: BaseModel, actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The rows that have a cost, its sum, and its sum for the cheapest constant prediction.

    The costs do not cover a class that the model has never met.
    """
    if (costs := class_costs(model)) is None:
        return np.zeros(3)
    true, chosen = (_numbers(model.classes_, labels) for labels in (actual, predicted))
    true, chosen = true[true >= 0], chosen[true >= 0]
    return np.array([len(true), costs[true, chosen].sum(), costs[true, _cheapest(model)].sum()])


def mean_cost(totals: np.ndarray, baseline_note: str = "") -> str:
    """What follows the accuracy in a report; empty for a model without costs."""
    n_rows, by_model, by_baseline = totals
    if not n_rows:
        return ""
    return (
        f"; mean cost {by_model / n_rows:.4g} (baseline {by_baseline / n_rows:.4g}{baseline_note})"
    )


def _describe_cost(model: BaseModel, actual: np.ndarray, predicted: np.ndarray) -> str:
    note = f", always predicting {model.classes_.tolist()[_cheapest(model)]!r}"
    return mean_cost(total_costs(model, actual, predicted), note)


def _cheapest(model: BaseModel) -> int:
    return int(predicted_class(model._baseline().value, class_costs(model)))


def _numbers(classes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each label's place among the classes, or -1."""
    numbers = np.full(len(labels), -1)
    for number, label in enumerate(classes):
        numbers[labels == label] = number
    return numbers


def _root_mean_square(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def _mean_absolute(errors: np.ndarray) -> float:
    return float(np.mean(np.abs(errors)))
