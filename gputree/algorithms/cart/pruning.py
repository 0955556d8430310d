"""Minimal cost-complexity pruning.

Cutting the weakest link again and again amounts to an isotonic regression of the tests' gains,
under the order that no test outlasts its parent. Solving that gives every step at once.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gputree.tree import Tree
from gputree.tree.decision import error_rates, least_regrets
from gputree.tree.targets import ClassWeights

RISKS = ("impurity", "error")

# Alpha 0 prunes nothing, so tests that gain nothing go at the next alpha up.
SMALLEST_ALPHA = float(np.finfo(np.float64).tiny)

_RELATIVE_ROUNDING = 2.0**-46  # of a risk: a generous 64 units in the last place
_NO_PARENT = -1  # as an index, it lands in a spare last entry


@dataclass(frozen=True)
class PruningSteps:
    """The nested subtrees that pruning passes through, from the whole tree to its root."""

    tree: Tree
    alphas: np.ndarray  # per step, increasing from 0
    least_alphas: np.ndarray  # per step: the least alpha that rounding cannot tell from its own
    risks: np.ndarray  # per step, summed over the leaves
    n_leaves: np.ndarray  # per step
    collapse_step: np.ndarray  # per node: the first step in which it is not a test

    def subtree(self, step: int) -> Tree:
        return self.tree.pruned(self.collapse_step > step) if step else self.tree


def step_at(least_alphas: np.ndarray, alpha: np.ndarray | float) -> np.ndarray:
    return least_alphas.searchsorted(np.asarray(alpha), side="right") - 1


def prune(tree: Tree, alpha: float, risk: str) -> Tree:
    """The smallest subtree with the least risk + alpha * leaves. Alpha 0 prunes nothing."""
    if not alpha >= 0:
        raise ValueError(f"ccp_alpha must be at least 0, not {alpha}.")
    if alpha == 0:
        return tree
    steps = pruning_steps(tree, risk)
    return steps.subtree(int(step_at(steps.least_alphas, max(alpha, SMALLEST_ALPHA))))


def pruning_path(tree: Tree, risk: str) -> tuple[np.ndarray, np.ndarray]:
    """The alpha at which each subtree takes over, and the risk of its leaves."""
    steps = pruning_steps(tree, risk)
    return steps.alphas, steps.risks


def pruning_steps(tree: Tree, risk: str) -> PruningSteps:
    node_risk, rounding = _node_risks(tree, risk)
    tests = np.flatnonzero(~tree.is_leaf)
    children_risk = np.bincount(tree.parent[1:], node_risk[1:], tree.node_count)
    gain, rounding = (node_risk - children_risk)[tests], rounding[tests]
    gain[gain <= rounding] = 0
    # Otherwise a deep split on many levels of noise would outlast the real splits.
    worth = np.maximum(gain - tree.chance_gains()[tests], 0) if risk == "impurity" else gain
    added_leaves = tree.n_children[tests] - 1.0
    links = _ParentLinks(tree.parent, np.array(tree.level_starts)).restricted_to(tests)

    head = _pool_tests(links, worth, added_leaves)
    heads = np.flatnonzero(head == np.arange(len(tests)))
    pool_gain, pool_rounding, pool_leaves = (
        np.bincount(head, values)[heads] for values in (worth, rounding, added_leaves)
    )
    alphas, least_alphas, pool_step = _merge_ties(
        pool_gain / pool_leaves, pool_rounding / pool_leaves
    )
    step = np.full(len(tests), len(alphas))
    step[heads] = pool_step
    step = links.least_on_path(step)
    collapse_step = np.zeros(tree.node_count, np.intp)
    collapse_step[tests] = step

    def so_far(values: np.ndarray) -> np.ndarray:
        return np.bincount(step, values, len(alphas)).cumsum()

    return PruningSteps(
        tree,
        alphas,
        least_alphas,
        risks=node_risk[tree.is_leaf].sum() + so_far(gain),
        n_leaves=tree.n_leaves - so_far(added_leaves).astype(np.intp),
        collapse_step=collapse_step,
    )


def _node_risks(tree: Tree, risk: str) -> tuple[np.ndarray, np.ndarray]:
    """Each node's risk as a leaf, per unit of root weight, and a bound on its rounding error."""
    targets = tree.targets
    if risk not in RISKS:
        raise ValueError(f"pruning_risk must be 'impurity' or 'error', not {risk!r}.")
    if risk == "error":
        if not isinstance(targets, ClassWeights):
            raise ValueError("pruning_risk='error' counts misclassified rows: it needs classes.")
        if targets.costs is None:
            errors = error_rates(targets.by_class, targets.n_classes, targets.weight[0])
        else:
            errors = least_regrets(targets.by_class, targets.costs, targets.weight[0])
        return errors, _RELATIVE_ROUNDING * errors

    # A small impurity may be what is left after larger terms cancel.
    magnitude = targets.impurity
    if isinstance(targets, ClassWeights):
        magnitude = magnitude + 1
    elif targets.criterion == "poisson":
        magnitude = magnitude + targets.value.mean(axis=1)
    share = targets.weight / targets.weight[0]
    return share * targets.impurity, _RELATIVE_ROUNDING * share * magnitude


@dataclass(frozen=True)
class _ParentLinks:
    """Nodes numbered level by level, so that one array operation serves a whole level."""

    parent: np.ndarray
    level_starts: np.ndarray

    @property
    def levels(self) -> list[slice]:
        return [slice(*bounds) for bounds in pairwise(self.level_starts.tolist())]

    def cut_above(self, nodes: np.ndarray) -> "_ParentLinks":
        parent = self.parent.copy()
        parent[nodes] = _NO_PARENT
        return _ParentLinks(parent, self.level_starts)

    def restricted_to(self, nodes: np.ndarray) -> "_ParentLinks":
        number = np.full(len(self.parent) + 1, _NO_PARENT)
        number[nodes] = np.arange(len(nodes))
        return _ParentLinks(
            number[self.parent[nodes]], np.unique(nodes.searchsorted(self.level_starts))
        )

    def best_subtree_sums(self, values: np.ndarray) -> np.ndarray:
        """For each node, the largest sum over a connected set that has that node at its top."""
        sums = np.append(values, 0)
        for level in reversed(self.levels):
            np.add.at(sums, self.parent[level], np.maximum(sums[level], 0))
        return sums[:-1]

    def least_on_path(self, values: np.ndarray) -> np.ndarray:
        """For each node, the least value among itself and its ancestors."""
        least = np.append(values, values.max(initial=0))
        for level in self.levels:
            np.minimum(least[level], least[self.parent[level]], out=least[level])
        return least[:-1]


def _pool_tests(links: _ParentLinks, gain: np.ndarray, added_leaves: np.ndarray) -> np.ndarray:
    """For each test, the head of its pool: the highest of the tests that collapse as one.

    All tests start in one pool. Each round prunes every pool at its own mean gain, and each
    branch that falls off becomes a pool. A pool that stays whole is final, and leaves the work.
    """
    tests = np.arange(len(gain))
    final_head, head = np.empty_like(tests), np.zeros_like(tests)
    while count := len(tests):
        own = np.arange(count)
        mean = (np.bincount(head, gain) / np.bincount(head, added_leaves).clip(min=1))[head]
        falls = links.best_subtree_sums(gain - mean * added_leaves) < 0
        branch = links.least_on_path(np.where(falls, own, count))
        new_head = np.where(branch < count, branch, head)
        final_head[tests] = tests[new_head]

        cuts = np.flatnonzero((new_head == own) & (head != own))
        was_cut = np.zeros(count, bool)
        was_cut[head[cuts]] = True
        unsettled = was_cut[head] & (np.bincount(new_head)[new_head] > 1)
        kept = np.flatnonzero(unsettled)
        links = links.cut_above(cuts).restricted_to(kept)
        head = (unsettled.cumsum() - 1)[new_head[kept]]
        tests, gain, added_leaves = tests[kept], gain[kept], added_leaves[kept]
    return final_head


def _merge_ties(
    alpha: np.ndarray, rounding: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The steps' alphas and least alphas, and the step of each of these alphas."""
    order = alpha.argsort()
    alpha, rounding = alpha[order], rounding[order]
    rounding = np.minimum(rounding, alpha / 2)  # a real gain never ties with none
    alpha = np.maximum(alpha, SMALLEST_ALPHA)
    least = np.maximum(alpha - rounding, SMALLEST_ALPHA)
    starts_step = least > np.append(0, alpha + rounding)[:-1]
    step = np.empty_like(order)
    step[order] = starts_step.cumsum()
    return np.append(0, alpha[starts_step]), np.append(0, least[starts_step]), step
