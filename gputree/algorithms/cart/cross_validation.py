"""Growing a tree and pruning it, at a given alpha or at one that cross-validation picks."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from numbers import Integral
from typing import Any, NamedTuple, Protocol

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state
from sklearn.utils.metadata_routing import get_routing_for_object

from gputree.algorithms.cart.held_out import HeldOut, ScaledRows, has_classes
from gputree.algorithms.cart.pruning import PruningSteps, prune, pruning_steps, step_at
from gputree.tree import Tree
from gputree.type_names import FoldsLike, RandomStateLike

# How many standard errors above the best each rule lets the chosen tree's error lie.
RULES = {"cv": 0.0, "1se": 1.0}

DEFAULT_FOLDS = 10
_DEFAULT_SEED = 0
_TIED_ERRORS = 1e-10  # relative


class Grower(Protocol):
    def grow(self, included: np.ndarray | None = None) -> Tree: ...

    def leaves(self, tree: Tree, rows: np.ndarray) -> np.ndarray: ...


class FoldTrainer(Grower, Protocol):
    def host_targets(self) -> np.ndarray: ...

    def host_weights(self) -> np.ndarray | None: ...

    def map[Item](
        self, work: Callable[[Grower, Item], Any], items: Sequence[Item]
    ) -> list[Any]: ...


def grow_pruned(
    trainer: FoldTrainer,
    ccp_alpha: float | str,
    risk: str,
    cv: FoldsLike,
    random_state: RandomStateLike,
    costs: np.ndarray | None = None,
) -> tuple[Tree, float, dict[str, np.ndarray] | None]:
    """The pruned tree, its alpha, and the table that the alpha was picked from, if it was."""
    if not isinstance(ccp_alpha, str):
        return prune(trainer.grow().with_costs(costs), ccp_alpha, risk), float(ccp_alpha), None
    standard_errors = RULES[ccp_alpha]
    targets, weights = trainer.host_targets(), trainer.host_weights()
    has_weight = np.ones(len(targets), bool) if weights is None else weights > 0
    folds = _make_folds(cv, targets, has_weight, random_state)
    rows = ScaledRows(targets, weights)

    def run(grower: Grower, fold: _Fold | None) -> PruningSteps | _ScoredFold:
        if fold is None:
            return pruning_steps(grower.grow().with_costs(costs), risk)
        steps = pruning_steps(grower.grow(fold.included).with_costs(costs), risk)
        leaves = grower.leaves(steps.tree, fold.held_out)
        held_out = rows.held_out(steps, risk, fold.held_out, leaves)
        return _ScoredFold(held_out, held_out.loss_sums())

    steps, *scored = trainer.map(run, [None, *folds])
    if folds:
        all_folds = _AllFolds(scored, steps.alphas, _repeats(folds, len(targets)))
        error, spread = all_folds.errors()
        best = _smallest_within(error, 0)
        paired = all_folds.difference_errors(best)
        # Most of a loss's spread is the rows' own, which all subtrees share. Breiman's rule allows
        # for that too, and so drops splits that reliably lift a rare class.
        allowance = spread[best] if risk == "error" else paired
        step = _smallest_within(error, standard_errors * allowance)
        error, spread, paired = (rows.unscaled(v, steps.tree) for v in (error, spread, paired))
    else:  # a single row
        step, (error, spread, paired) = 0, np.full((3, 1), np.nan)
    results = {
        "ccp_alpha": steps.alphas,
        "n_leaves": steps.n_leaves,
        "train_risk": steps.risks,
        "cv_error": error,
        "cv_standard_error": spread,
        "cv_difference_error": paired,
    }
    return steps.subtree(step), float(steps.alphas[step]), results


class _Fold(NamedTuple):
    included: np.ndarray  # a mask of the rows
    held_out: np.ndarray  # row numbers


class _ScoredFold(NamedTuple):
    held_out: HeldOut
    loss_sums: np.ndarray


def _fold_count(cv: FoldsLike) -> int | None:
    """The number of folds to make; None if `cv` supplies its own."""
    if cv is None:
        return DEFAULT_FOLDS
    return int(cv) if isinstance(cv, Integral) else None


def expected_folds(cv: FoldsLike) -> int:
    """The number of folds, for the progress bar; 0 if counting would exhaust a generator."""
    if (count := _fold_count(cv)) is not None:
        return count
    return len(cv) if isinstance(cv, Sized) else getattr(cv, "n_splits", 0)


def _make_folds(
    cv: FoldsLike, targets: np.ndarray, has_weight: np.ndarray, random_state: RandomStateLike
) -> list[_Fold]:
    if (count := _fold_count(cv)) is not None:
        return _shuffled_folds(count, targets, has_weight, random_state)
    folds = [
        fold
        for fold in _given_folds(cv, targets, has_weight)
        if fold.included.any() and len(fold.held_out)
    ]
    if not folds:
        raise ValueError(
            "cv gave no fold with both training and held-out rows of positive weight. "
            "If it is a generator, which serves only once, pass a list."
        )
    return folds


def _shuffled_folds(
    n_folds: int, targets: np.ndarray, has_weight: np.ndarray, random_state: RandomStateLike
) -> list[_Fold]:
    """Deal shuffled rows to the folds in turn, class by class, so that rare classes spread out."""
    if n_folds < 2:
        raise ValueError(f"cv must be at least 2 folds, not {n_folds}.")
    rows = np.flatnonzero(has_weight)
    if len(rows) < 2:
        return []
    check_random_state(_DEFAULT_SEED if random_state is None else random_state).shuffle(rows)
    if has_classes(targets) and targets.shape[1] == 1:
        labels = targets[:, 0].astype(np.min_scalar_type(targets.max()))  # narrow types sort faster
        rows = rows[labels[rows].argsort(kind="stable")]
    folds = []
    for first in range(min(n_folds, len(rows))):
        included = has_weight.copy()
        held_out = np.sort(rows[first::n_folds])
        included[held_out] = False
        folds.append(_Fold(included, held_out))
    return folds


def _given_folds(cv: FoldsLike, targets: np.ndarray, has_weight: np.ndarray) -> Iterator[_Fold]:
    def mask(rows: Any) -> np.ndarray:
        chosen = np.zeros_like(has_weight)
        try:
            chosen[np.asarray(rows) if len(rows) else []] = True
        except (IndexError, TypeError) as error:
            raise ValueError(f"cv must give pairs of arrays of row numbers: {error}") from error
        return chosen & has_weight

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


class _AllFolds:
    """All folds' held-out rows, scored at each of the whole tree's steps."""

    def __init__(self, folds: list[_ScoredFold], alphas: np.ndarray, repeats: float) -> None:
        roots = np.sqrt(alphas)
        midpoints = np.append(roots[:-1] * roots[1:], np.inf)
        self._folds, self._repeats = folds, repeats
        self._own_steps = [step_at(fold.held_out.least_alphas, midpoints) for fold in folds]

    def errors(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean loss and its standard error."""
        mean, spread = self._mean_and_spread(fold.loss_sums for fold in self._folds)
        return np.maximum(mean, 0), spread

    def difference_errors(self, step: int) -> np.ndarray:
        """The standard error of each step's loss minus this step's, paired row by row."""
        pairs = list(zip(self._folds, self._own_steps, strict=True))
        spread = self._mean_and_spread(fold.held_out.loss_sums(own[step]) for fold, own in pairs)[1]
        spread[step] = 0  # but for rounding
        return spread

    def _mean_and_spread(self, loss_sums: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        sums = np.zeros((3, len(self._own_steps[0])))
        for own_sums, own_steps in zip(loss_sums, self._own_steps, strict=True):
            sums += own_sums.take(own_steps, axis=1)
        weight = sum(fold.held_out.cases.weight.sum() for fold in self._folds)
        weight_squared = sum(fold.held_out.cases.weight_squared.sum() for fold in self._folds)
        mean = sums[0] / weight
        deviations = sums[2] - 2 * mean * sums[1] + mean**2 * weight_squared
        # Holding the same rows out again adds no evidence.
        return mean, np.sqrt(self._repeats * np.maximum(deviations, 0)) / weight


def _smallest_within(error: np.ndarray, allowance: np.ndarray | float) -> int:
    """The last step whose error exceeds the least by no more than its allowance."""
    return int(np.flatnonzero(error <= (error.min() + allowance) * (1 + _TIED_ERRORS))[-1])
