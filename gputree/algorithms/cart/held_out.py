"""The losses of a fold's held-out rows, in every subtree on that fold's pruning path."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gputree.algorithms.cart.pruning import PruningSteps
from gputree.tree import Tree
from gputree.tree.decision import regrets
from gputree.tree.targets import ClassWeights, TargetMoments

_LEAST_POISSON_RATE = 2.0**-52  # relative to the largest target


def has_classes(targets: np.ndarray) -> bool:
    return targets.dtype.kind != "f"


class Cases(NamedTuple):
    """Held-out rows. Those that are alike in leaf and class make one case."""

    leaf: np.ndarray
    actual: np.ndarray  # (cases, outputs)
    weight: np.ndarray
    weight_squared: np.ndarray  # summed over a case's rows


@dataclass(frozen=True)
class HeldOut:
    """A fold's cases, and as much of its tree as scoring them needs."""

    cases: Cases
    targets: ClassWeights | TargetMoments
    risk: str
    least_alphas: np.ndarray  # of the fold's own pruning steps
    collapse_step: np.ndarray
    successor: np.ndarray

    def loss_sums(self, baseline_step: int | None = None) -> np.ndarray:
        """Return the sums of w * loss, w^2 * loss and w^2 * loss^2, shaped (3, steps).

        With a `baseline_step`, each case's loss in that step is subtracted from its losses first.
        """
        before = np.zeros(len(self.cases.leaf))
        baseline = before.copy()
        if baseline_step is not None:
            for case, step, loss in self._walk():
                is_reached = step <= baseline_step
                baseline[case[is_reached]] = loss[is_reached]
        changes = np.zeros((3, len(self.least_alphas)))
        for case, step, loss in self._walk():
            loss, earlier = loss - baseline.take(case), before.take(case)
            change = loss - earlier
            spread_change = self.cases.weight_squared.take(case) * change
            np.add.at(changes[0], step, self.cases.weight.take(case) * change)
            np.add.at(changes[1], step, spread_change)
            np.add.at(changes[2], step, spread_change * (loss + earlier))
            before[case] = loss
        return changes.cumsum(axis=1)

    def _walk(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Move the cases up from their leaves, as pruning does.

        Yields cases, the step at which they reach their next node, and their losses there.
        """
        node, case = self.cases.leaf, np.arange(len(self.cases.leaf))
        loss = _Loss(replace(self.targets), self.risk)  # a copy, whose cached arrays go with it
        while len(node):
            yield case, self.collapse_step.take(node), loss.of(node, self.cases.actual[case])
            node = self.successor.take(node)
            if node.min() < 0:
                node, case = node[node >= 0], case[node >= 0]


class _Loss:
    """Per row, averaged over the outputs. For regression, in the units of the impurity."""

    def __init__(self, targets: ClassWeights | TargetMoments, risk: str) -> None:
        self._value, self._name = targets.value, targets.criterion
        if isinstance(targets, ClassWeights) and risk == "error":
            self._value, self._name = targets.predicted, "error"
            if targets.costs is not None:
                self._regrets, self._name = regrets(targets.costs), "regret"
        elif isinstance(targets, ClassWeights):
            self._name, self._first_classes = "brier", [at.start for at in targets.outputs]
            self._squares = np.square(self._value).sum(axis=1) / len(targets.outputs)

    def of(self, node: np.ndarray, actual: np.ndarray) -> np.ndarray:
        if self._name == "brier":
            chance = self._value[node[:, None], actual + self._first_classes].mean(axis=1)
            return 1 - 2 * chance + self._squares.take(node)
        predicted = self._value.take(node, axis=0)
        if self._name == "error":
            loss = (actual != predicted).astype(np.float64)
        elif self._name == "regret":
            loss = self._regrets[actual, predicted]
        elif self._name == "poisson":
            rate = np.maximum(predicted, _LEAST_POISSON_RATE)
            loss = actual * np.log(np.where(actual > 0, actual / rate, 1)) - actual + rate
        elif self._name == "absolute_error":
            loss = np.abs(actual - predicted)
        else:
            loss = np.square(actual - predicted)
        return loss[:, 0] if loss.shape[1] == 1 else loss.mean(axis=1)


@dataclass
class ScaledRows:
    """The training targets and weights, scaled to about 1 so that their squares stay finite."""

    targets: np.ndarray
    weights: np.ndarray | None

    def __post_init__(self) -> None:
        self.target_exponent = self.weight_exponent = 0
        targets = self.targets
        if self.weights is not None:
            self.weight_exponent = int(np.frexp(self.weights.max())[1])
            targets = targets if self.weights.all() else targets[self.weights > 0]
        if not has_classes(targets):
            self.target_exponent = int(np.frexp(max(targets.max(), -targets.min()))[1])

    def unscaled(self, losses: np.ndarray, tree: Tree) -> np.ndarray:
        power = 2 if tree.targets.criterion == "squared_error" else 1
        return np.ldexp(losses, power * self.target_exponent)

    def held_out(
        self, steps: PruningSteps, risk: str, rows: np.ndarray, leaves: np.ndarray
    ) -> HeldOut:
        targets = replace(steps.tree.targets)
        if isinstance(targets, TargetMoments):
            targets = replace(targets, value=np.ldexp(targets.value, -self.target_exponent))
        cases = self._cases(steps.tree, rows, leaves)
        collapse_step, successor = (
            each.astype(np.int32) for each in (steps.collapse_step, _successors(steps))
        )
        return HeldOut(cases, targets, risk, steps.least_alphas, collapse_step, successor)

    def _cases(self, tree: Tree, rows: np.ndarray, leaves: np.ndarray) -> Cases:
        actual, leaves = self.targets.take(rows, axis=0), leaves.astype(np.intp, copy=False)
        weight = np.ones(len(rows))
        if self.weights is not None:
            weight = np.ldexp(self.weights[rows], -self.weight_exponent)
        if not has_classes(actual):
            return Cases(leaves, np.ldexp(actual, -self.target_exponent), weight, weight**2)
        if tree.n_outputs > 1:
            return Cases(leaves, actual, weight, weight**2)
        case = leaves * tree.max_n_classes + actual[:, 0].astype(np.intp)
        sums, sums_of_squares = np.bincount(case, weight), np.bincount(case, weight**2)
        met = np.flatnonzero(sums)
        leaves, labels = np.divmod(met, tree.max_n_classes)
        return Cases(leaves, labels[:, None], sums[met], sums_of_squares[met])


def _successors(steps: PruningSteps) -> np.ndarray:
    """The ancestor that takes over each node's rows when the node goes. Negative for the root."""
    tree, step = steps.tree, steps.collapse_step
    successor = tree.parent.copy()
    for start, end in zip(tree.level_starts[2:-1], tree.level_starts[3:], strict=True):
        parent = tree.parent[start:end]
        is_never_leaf = step[parent] == step[tree.parent[parent]]
        successor[start:end] = np.where(is_never_leaf, successor[parent], parent)
    return successor
