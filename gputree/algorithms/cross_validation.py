"""Growing a tree and pruning it, at a given alpha or at one that cross-validation picks."""

from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple, Protocol

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state
from sklearn.utils.metadata_routing import get_routing_for_object

from gputree.algorithms.pruning import PruningSteps, prune, pruning_steps, step_at
from gputree.node_targets import ClassWeights
from gputree.tree import Tree

# How many standard errors above the best each rule lets the chosen tree's error lie.
RULES = {"cv": 0.0, "1se": 1.0}

DEFAULT_FOLDS = 10
_DEFAULT_SEED = 0
_TIED_ERRORS = 1e-10  # relative
_LEAST_POISSON_RATE = 2.0**-52  # relative to the largest target


class Grower(Protocol):
    def grow(self, included: np.ndarray | None = None) -> Tree: ...

    def leaves(self, tree: Tree, rows: np.ndarray) -> np.ndarray: ...


class FoldTrainer(Grower, Protocol):
    def host_targets(self) -> np.ndarray: ...

    def host_weights(self) -> np.ndarray | None: ...

    def map(self, function: Callable[[Any, Any], Any], items: Sequence[Any]) -> list[Any]: ...


def grow_pruned(
    trainer: FoldTrainer, ccp_alpha: float | str, risk: str, cv: Any, random_state: Any
) -> tuple[Tree, float, dict[str, np.ndarray] | None]:
    """The pruned tree, its alpha, and the table that the alpha was picked from, if it was."""
    if not isinstance(ccp_alpha, str):
        return prune(trainer.grow(), ccp_alpha, risk), float(ccp_alpha), None
    standard_errors = RULES[ccp_alpha]
    targets, weights = trainer.host_targets(), trainer.host_weights()
    exists = np.ones(len(targets), bool) if weights is None else weights > 0
    folds = _make_folds(cv, targets, exists, random_state)
    scorer = _Scorer(targets, weights)

    def run(grower: Grower, fold: _Fold | None) -> PruningSteps | _FoldLosses:
        if fold is None:
            return pruning_steps(grower.grow(), risk)
        steps = pruning_steps(grower.grow(fold.included), risk)
        return scorer.losses(steps, fold.held_out, grower.leaves(steps.tree, fold.held_out))

    steps, *losses = trainer.map(run, [None, *folds])
    if folds:
        error, spread = _pooled_errors(losses, steps.alphas, _repeats(folds, len(targets)))
        step = _chosen_step(error, standard_errors * spread)
        error, spread = (scorer.unscaled(v, steps.tree) for v in (error, spread))
    else:  # a single row
        step, (error, spread) = 0, np.full((2, 1), np.nan)
    results = {
        "ccp_alpha": steps.alphas,
        "n_leaves": steps.n_leaves,
        "train_risk": steps.risks,
        "cv_error": error,
        "cv_standard_error": spread,
    }
    return steps.subtree(step), float(steps.alphas[step]), results


class _Fold(NamedTuple):
    included: np.ndarray  # a mask of the rows
    held_out: np.ndarray  # row numbers


def _has_classes(targets: np.ndarray) -> bool:
    return targets.dtype.kind != "f"


def _count_to_deal(cv: Any) -> int | None:
    """None if `cv` brings its own folds."""
    if cv is None:
        return DEFAULT_FOLDS
    return int(cv) if isinstance(cv, Integral) else None


def expected_folds(cv: Any) -> int:
    """For showing progress. 0 where counting would use the folds up."""
    if (count := _count_to_deal(cv)) is not None:
        return count
    return len(cv) if isinstance(cv, Sized) else getattr(cv, "n_splits", 0)


def _make_folds(cv: Any, targets: np.ndarray, exists: np.ndarray, random_state: Any) -> list[_Fold]:
    if (count := _count_to_deal(cv)) is not None:
        return _dealt_folds(count, targets, exists, random_state)
    folds = [
        fold
        for fold in _given_folds(cv, targets, exists)
        if fold.included.any() and len(fold.held_out)
    ]
    if not folds:
        raise ValueError(
            "cv gave no fold with both training and held-out rows of positive weight. "
            "If it is a generator, which serves only once, pass a list."
        )
    return folds


def _dealt_folds(
    n_folds: int, targets: np.ndarray, exists: np.ndarray, random_state: Any
) -> list[_Fold]:
    """Deals the shuffled rows out like cards, class after class, so no class is too rare."""
    if n_folds < 2:
        raise ValueError(f"cv must be at least 2 folds, not {n_folds}.")
    rows = np.flatnonzero(exists)
    if len(rows) < 2:
        return []
    check_random_state(_DEFAULT_SEED if random_state is None else random_state).shuffle(rows)
    if _has_classes(targets) and targets.shape[1] == 1:
        labels = targets[:, 0].astype(np.min_scalar_type(targets.max()))  # narrow types sort faster
        rows = rows[labels[rows].argsort(kind="stable")]
    folds = []
    for first in range(min(n_folds, len(rows))):
        included = exists.copy()
        held_out = np.sort(rows[first::n_folds])
        included[held_out] = False
        folds.append(_Fold(included, held_out))
    return folds


def _given_folds(cv: Any, targets: np.ndarray, exists: np.ndarray) -> Iterator[_Fold]:
    def mask(rows: Any) -> np.ndarray:
        chosen = np.zeros_like(exists)
        try:
            chosen[np.asarray(rows) if len(rows) else []] = True
        except (IndexError, TypeError) as error:
            raise ValueError(f"cv must give pairs of arrays of row numbers: {error}") from error
        return chosen & exists

    if hasattr(cv, "split") and get_routing_for_object(cv).consumes("split", ["groups"]):
        raise ValueError(
            f"{type(cv).__name__} needs groups, which fit does not take; "
            "pass cv=list(cv.split(X, y, groups)) instead."
        )
    y = targets[:, 0] if targets.shape[1] == 1 else targets
    for training, held_out in check_cv(cv).split(np.empty((len(y), 0)), y):
        yield _Fold(mask(training), np.flatnonzero(mask(held_out)))


def _repeats(folds: list[_Fold], n_rows: int) -> float:
    """How often a held-out row is held out, on average."""
    is_held_out = np.zeros(n_rows, bool)
    for fold in folds:
        is_held_out[fold.held_out] = True
    return sum(len(fold.held_out) for fold in folds) / int(np.count_nonzero(is_held_out))


class _FoldLosses(NamedTuple):
    least_alphas: np.ndarray  # of the fold's own pruning steps
    weight_sums: np.ndarray  # of w and w^2 over the held-out rows
    loss_sums: np.ndarray  # (3, steps): of w * loss, w^2 * loss and w^2 * loss^2


@dataclass
class _Scorer:
    """Held-out losses. Targets and weights are scaled to about 1, so that squares stay finite."""

    targets: np.ndarray
    weights: np.ndarray | None

    def __post_init__(self) -> None:
        self.target_exponent = self.weight_exponent = 0
        targets = self.targets
        if self.weights is not None:
            self.weight_exponent = int(np.frexp(self.weights.max())[1])
            targets = targets if self.weights.all() else targets[self.weights > 0]
        if not _has_classes(targets):
            self.target_exponent = int(np.frexp(max(targets.max(), -targets.min()))[1])

    def unscaled(self, losses: np.ndarray, tree: Tree) -> np.ndarray:
        power = 2 if tree.targets.criterion == "squared_error" else 1
        return np.ldexp(losses, power * self.target_exponent)

    def losses(self, steps: PruningSteps, rows: np.ndarray, leaves: np.ndarray) -> _FoldLosses:
        """The losses of these rows in every step, from one walk of each row up to the root."""
        tree, n_steps = steps.tree, len(steps.alphas)
        node, actual, weight, weight_squared = self._cases(tree, rows, leaves)
        weight_sums = np.array([weight.sum(), weight_squared.sum()])
        predicted, successor = self._predictions(tree), _successors(steps)
        changes, before = np.zeros((3, n_steps)), np.zeros(len(node))
        while len(node):
            loss = _loss(tree, actual, predicted.take(node, axis=0))
            step, change = steps.collapse_step[node], loss - before
            spread_change = weight_squared * change
            np.add.at(changes[0], step, weight * change)
            np.add.at(changes[1], step, spread_change)
            np.add.at(changes[2], step, spread_change * (loss + before))
            node, before = successor[node], loss
            if node.min() < 0:
                walking = np.flatnonzero(node >= 0)
                node, before, actual, weight, weight_squared = (
                    values.take(walking, axis=0)
                    for values in (node, before, actual, weight, weight_squared)
                )
        return _FoldLosses(steps.least_alphas, weight_sums, changes.cumsum(axis=1))

    def _cases(self, tree: Tree, rows: np.ndarray, leaves: np.ndarray) -> tuple[np.ndarray, ...]:
        """Leaves, targets, weights and squared weights. Rows alike in leaf and class merge."""
        actual, leaves = self.targets.take(rows, axis=0), leaves.astype(np.intp, copy=False)
        weight = np.ones(len(rows))
        if self.weights is not None:
            weight = np.ldexp(self.weights[rows], -self.weight_exponent)
        if not _has_classes(actual):
            return leaves, np.ldexp(actual, -self.target_exponent), weight, weight**2
        if tree.n_outputs > 1:
            return leaves, actual, weight, weight**2
        case = leaves * tree.max_n_classes + actual[:, 0].astype(np.intp)
        sums, sums_of_squares = np.bincount(case, weight), np.bincount(case, weight**2)
        met = np.flatnonzero(sums)
        leaves, labels = np.divmod(met, tree.max_n_classes)
        return leaves, labels[:, None], sums[met], sums_of_squares[met]

    def _predictions(self, tree: Tree) -> np.ndarray:
        value = tree.targets.value
        if isinstance(tree.targets, ClassWeights):
            return np.column_stack([value[:, at].argmax(axis=1) for at in tree.targets.outputs])
        return np.ldexp(value, -self.target_exponent)


def _successors(steps: PruningSteps) -> np.ndarray:
    """The ancestor that takes over each node's rows when the node goes. Negative for the root."""
    tree, step = steps.tree, steps.collapse_step
    successor = tree.parent.copy()
    for start, end in zip(tree.level_starts[2:-1], tree.level_starts[3:], strict=True):
        parent = tree.parent[start:end]
        is_never_leaf = step[parent] == step[tree.parent[parent]]
        successor[start:end] = np.where(is_never_leaf, successor[parent], parent)
    return successor


def _loss(tree: Tree, actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Per row, averaged over the outputs. For regression, in the units of the impurity."""
    if isinstance(tree.targets, ClassWeights):
        loss = (actual != predicted).astype(np.float64)
    elif tree.targets.criterion == "poisson":
        rate = np.maximum(predicted, _LEAST_POISSON_RATE)
        loss = actual * np.log(np.where(actual > 0, actual / rate, 1)) - actual + rate
    elif tree.targets.criterion == "absolute_error":
        loss = np.abs(actual - predicted)
    else:
        loss = np.square(actual - predicted)
    return loss[:, 0] if loss.shape[1] == 1 else loss.mean(axis=1)


def _pooled_errors(
    folds: list[_FoldLosses], alphas: np.ndarray, repeats: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each of the whole tree's steps, the mean held-out loss and its standard error."""
    roots = np.sqrt(alphas)
    midpoints = np.append(roots[:-1] * roots[1:], np.inf)
    weight, weight_squared = np.sum([fold.weight_sums for fold in folds], axis=0)
    sums = np.zeros((3, len(alphas)))
    for fold in folds:
        sums += fold.loss_sums.take(step_at(fold.least_alphas, midpoints), axis=1)
    error = np.maximum(sums[0] / weight, 0)
    deviations = sums[2] - 2 * error * sums[1] + error**2 * weight_squared
    # Holding the same rows out again adds no evidence.
    return error, np.sqrt(repeats * np.maximum(deviations, 0)) / weight


def _chosen_step(error: np.ndarray, allowance: np.ndarray) -> int:
    """The smallest tree whose error is within the best tree's allowance."""

    def last_within(limit: float) -> int:
        return int(np.flatnonzero(error <= limit * (1 + _TIED_ERRORS))[-1])

    best = last_within(error.min())
    return last_within(error.min() + allowance[best])
