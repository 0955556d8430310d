"""A boosted model's loss after each round, and what to call it."""

import numpy as np

from gputree.export.fitted import FittedBoosting

TRAINING, OUT_OF_BAG, HELD_OUT = "training", "out of bag", "held out"
_ATTRIBUTES = {TRAINING: "train_score_", OUT_OF_BAG: "oob_scores_", HELD_OUT: "validation_score_"}


def loss_curves(model: FittedBoosting) -> dict[str, np.ndarray]:
    """The mean loss of each set of rows that the fit had. It is NaN in a round without that set."""
    curves = {
        rows: getattr(model, name)[: len(model.estimators_)]
        for rows, name in _ATTRIBUTES.items()
        if hasattr(model, name)
    }
    if OUT_OF_BAG in curves:  # as in scikit-learn, a round that drew no bag records 0
        curves[OUT_OF_BAG] = np.where(curves[OUT_OF_BAG] == 0, np.nan, curves[OUT_OF_BAG])
    return {rows: curve for rows, curve in curves.items() if not np.isnan(curve).all()}


def loss_name(model: FittedBoosting) -> str:
    if model.loss_ == "log_loss":  # scikit-learn doubles it for two classes
        return "deviance (twice the log loss)" if model.n_classes_ == 2 else "log loss"
    if model.loss_.endswith("_error"):
        return model.loss_.replace("_", " ")
    return f"{model.loss_.replace('huber', 'Huber')} loss"
