"""Running the rounds of a boosted fit, on a table that is encoded once."""

from collections.abc import Generator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gputree.algorithms.boosting.rounds import Booster, Round, Settings
from gputree.backends import payback
from gputree.engine.draws import mix
from gputree.engine.problem import Problem
from gputree.engine.protocols.boosting import ScoredRows
from gputree.schema import RankedColumn
from gputree.training.boosting.ranked_columns import cutting_between_neighbours
from gputree.training.data import TrainingData
from gputree.training.progress import no_progress


class Plan(NamedTuple):
    data: TrainingData
    problem: Problem
    job: payback.Job | None
    settings: Settings
    seeds: np.ndarray  # (rounds, trees of a round)
    own: ScoredRows
    others: ScoredRows | None  # the user's validation table

    @property
    def has_held_out_rows(self) -> bool:
        return self.own.held_out is not None or self.others is not None


def run_rounds(plan: Plan, n_jobs: int | None) -> Generator[Round]:
    """Close it to stop early, which frees the encoded table."""
    data, columns = plan.data, plan.data.schema.columns
    problem = replace(data.attach_to(plan.problem), targets=plan.problem.targets)
    ranked = [at for at, column in enumerate(columns) if isinstance(column, RankedColumn)]
    with data.encode(problem, n_jobs) as encoded:
        trainer = data.trainer(problem, encoded, no_progress)
        booster = Booster(trainer, plan.settings, plan.own, plan.others)
        for paths in mix(plan.seeds):
            # Sums may overflow on a scale that does not suit them, and are then taken again.
            with payback.counting_time(plan.job, data.backend), np.errstate(all="ignore"):
                latest = booster.round(paths)
            if ranked:
                trees = [cutting_between_neighbours(tree, ranked) for tree in latest.trees]
                latest = latest._replace(trees=trees)
            yield latest
