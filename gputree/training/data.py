"""Checked training data, and what a fit does with it wherever it lies."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from gputree.algorithms.cart.policy import CartPolicy
from gputree.algorithms.cart.whole_trees import WholeTreeTrainer
from gputree.backends import payback, switch
from gputree.engine.problem import Problem, label_type
from gputree.engine.protocols.backend import Prepared, WholeTrees
from gputree.engine.trainer import MakePolicy, Trainer
from gputree.schema import Schema
from gputree.selfcheck.check import checked_backend
from gputree.selfcheck.trials import Trial
from gputree.training import inputs
from gputree.training.progress import FollowTree
from gputree.tree import Tree
from gputree.type_names import HeldColumn, HeldTable


class TargetPart(NamedTuple):
    """Flat columns on the host, of the rows that one process holds."""

    targets: np.ndarray
    weights: np.ndarray | None
    held_out: np.ndarray | None

    @classmethod
    def of(
        cls, targets: HeldColumn, weights: HeldColumn | None, held_out: np.ndarray | None
    ) -> Self:
        flat_weights = None if weights is None else inputs.on_host(weights).ravel()
        return cls(inputs.on_host(targets).ravel(), flat_weights, held_out)


class TrainingData(NamedTuple):
    """Checked training data, in the form that a `Problem` holds it."""

    backend: str
    schema: Schema
    table: HeldTable
    targets: HeldColumn
    weights: HeldColumn | None
    classes_per_output: tuple[int, ...]
    source: Any  # X as it was given
    sample_weight: Any = None  # as it was given

    def on_host(self) -> Self:
        table, targets, weights = map(inputs.on_host, (self.table, self.targets, self.weights))
        return self._replace(table=table, targets=targets, weights=weights)

    def attach_to(self, problem: Problem) -> Problem:
        """Return the same problem, with these rows."""
        weights = None if problem.weights is None else self.weights
        return replace(problem, table=self.table, targets=self.targets, weights=weights)

    # `ShardedData` overrides the methods below, for a table on several workers.

    def checked(self, requested: str, problem: Problem, trial: Trial) -> "TrainingData":
        """This data, or the same for NumPy if the GPU fails its self-check."""
        if checked_backend(self.backend, requested, problem, trial) == self.backend:
            return self
        return self.on_host()._replace(backend="numpy")

    def with_cpu_backend(self, requested: str, job: payback.Job | None) -> "TrainingData":
        """Return this data with the better CPU backend for the job, unless it is on a GPU."""
        if self.backend != "numpy":
            return self
        return self._replace(backend=switch.cpu_backend_for(requested, job))

    def encode(
        self, problem: Problem, n_jobs: int | None, make_policy: MakePolicy = CartPolicy
    ) -> AbstractContextManager[Prepared]:
        backend = switch.create_backend(self.backend, n_jobs)
        whole = backend.whole_trees(problem) if make_policy is CartPolicy else None
        return whole or backend.encode(problem)

    def trainer(
        self,
        problem: Problem,
        encoded: Prepared,
        follow_tree: FollowTree,
        make_policy: MakePolicy = CartPolicy,
    ) -> Trainer:
        trainer = WholeTreeTrainer if isinstance(encoded, WholeTrees) else Trainer
        return trainer(problem, encoded, self.to_host, follow_tree, make_policy)

    def to_host(self, column: HeldColumn) -> np.ndarray:
        """Return `targets` or `weights` as a NumPy array."""
        return inputs.on_host(column)

    def read_parts[Result](
        self, read: Callable[[TargetPart], Result], held_out: np.ndarray | None
    ) -> list[Result]:
        """Run `read` wherever rows lie. `held_out` is a mask of all the rows."""
        return [read(TargetPart.of(self.targets, self.weights, held_out))]

    def schema_with_all_values(self) -> Schema:
        """The schema that encoded the table, with each distinct value of its ranked columns."""
        return self.schema

    def finish(self, trees: list[Tree]) -> tuple[Schema, list[Tree]]:
        """Return the schema and the trees in the form that a fitted model keeps."""
        return self.schema.finish_all(trees)

    def grow_trees(self, grow: "GrowTrees", seeds: list[int]) -> list[Tree]:
        return grow(self, seeds, None)


# Grows a tree for each seed. On a worker, it is also given that worker's number of threads.
GrowTrees = Callable[[TrainingData, list[int], int | None], list[Tree]]


def without_rows(problem: Problem) -> Problem:
    """The problem with empty arrays of the right types, small enough to send to a worker."""
    n_classes, n_outputs = problem.criterion.n_classes, problem.criterion.n_outputs
    return replace(
        problem,
        table=np.empty((0, problem.table.shape[1]), problem.table.dtype),
        targets=np.empty((0, n_outputs), label_type(n_classes) if n_classes else np.float64),
        weights=None if problem.weights is None else np.empty((0, 1)),
    )
