"""The SQL for the class that an ensemble predicts. Twin: `predicted_class` in tree/decision.py."""

import numpy as np

from gputree.export.sql.stages import Stages
from gputree.tree.decision import TIED_COST, regrets


def predicted_label(
    probabilities: list[str], costs: np.ndarray | None, labels: list[str], stages: Stages
) -> str:
    dialect, shares = stages.dialect, stages.named("probability", probabilities)
    if costs is None:
        return _first(f"CASE {dialect.greatest(shares)}", shares, labels)
    sums = [
        " + ".join(
            f"{share} * ({dialect.real(regret)})"
            for share, regret in zip(shares, of_predicted_class, strict=True)
        )
        for of_predicted_class in regrets(costs).T.tolist()
    ]
    expected = stages.named("cost", sums)
    most_tied = f"{dialect.least(expected)} * ({dialect.real(1 + TIED_COST)})"
    *expected, most_tied = stages.named("cost", [*expected, most_tied])
    return _first("CASE", [f"{cost} <= {most_tied}" for cost in expected], labels)


def _first(case: str, whens: list[str], labels: list[str]) -> str:
    lines = (f"WHEN {when} THEN {label}" for when, label in zip(whens, labels, strict=True))
    return "\n".join([case, *lines, "END"])
