"""Growing one tree with a policy that chooses every split on the host."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from gputree.backends import switch
from gputree.engine.grower import Policy, grow
from gputree.engine.problem import Criterion, Features, Limits, Problem
from gputree.engine.protocols.backend import FullWorkspace
from gputree.selfcheck.check import checked_backend
from gputree.selfcheck.trials import Trial
from gputree.training.data import TrainingData
from gputree.training.progress import progress_bar
from gputree.type_names import FittedAttributes


class RunSettings(Protocol):
    """The parameters of an estimator that say where and how a fit runs."""

    @property
    def backend(self) -> str: ...

    @property
    def n_jobs(self) -> int | None: ...

    @property
    def verbose(self) -> int: ...


def run_policy[AnyPolicy: Policy](
    model: RunSettings,
    fitted: FittedAttributes,
    problem: Problem,
    make_policy: Callable[[FullWorkspace, Problem], AnyPolicy],
    trial: Trial,
) -> AnyPolicy:
    """Grow the tree, and return the policy that holds it.

    It runs on `fitted["backend_"]`, which is changed to NumPy if the GPU fails the trial.
    """
    backend = checked_backend(fitted["backend_"], model.backend, problem, trial)
    fitted["backend_"] = backend
    with (
        progress_bar(bool(model.verbose), 1, problem.limits.max_depth) as follow_tree,
        switch.create_backend(backend, model.n_jobs).encode(problem) as encoded,
        np.errstate(all="ignore"),  # splits that are ruled out may divide by zero
    ):
        workspace = encoded.workspace()
        policy = make_policy(workspace, problem)
        grow(workspace, policy, follow_tree())
    return policy


def without_zero_weights(data: TrainingData) -> TrainingData:
    """Bring the data to the host and drop its rows of zero weight, which must not move a cut."""
    data = data.on_host()
    table, targets, weights = data.table, data.targets, data.weights
    if weights is not None and not weights.all():
        rows = np.flatnonzero(weights)
        table, targets, weights = table[rows], targets[rows], weights[rows]
    return data._replace(table=table, targets=targets, weights=weights)


def unbinned_problem(
    data: TrainingData, table: np.ndarray, n_levels: np.ndarray, impurity: str, limits: Limits
) -> Problem:
    """Return a problem for a policy that never searches histograms, and so needs no bins."""
    criterion = Criterion(impurity, data.classes_per_output, data.weights is not None)
    features = Features.plain(n_levels)
    return Problem(table, data.targets, data.weights, criterion, limits, features, has_bins=False)
