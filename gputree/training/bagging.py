"""Which rows each tree of a forest draws, and scoring a row by the trees that did not draw it."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from gputree.cells import MAX_ROWS
from gputree.engine.draws import Sampling
from gputree.ranges import slices
from gputree.training import inputs, parameters
from gputree.training.data import TrainingData
from gputree.tree import Tree
from gputree.tree.chance import are_frequencies, row_weight
from gputree.tree.forest import Forest
from gputree.type_names import ClassWeightLike, FittedAttributes
from gputree.warning import warn

LEAVES_AT_ONCE = 1 << 24


class Bag(NamedTuple):
    """One tree's sample. Without a bootstrap there are no draws, and it takes every row."""

    sampling: Sampling
    seed: np.uint64

    def rows(self) -> np.ndarray:
        if not self.sampling.n_draws:
            return np.arange(self.sampling.n_rows, dtype=np.int32)
        return self.sampling.rows(self.seed).astype(np.int32)

    def is_drawn(self) -> np.ndarray:
        if not self.sampling.n_draws:
            return np.ones(self.sampling.n_rows, bool)
        return self.sampling.counts(self.seed) > 0


def plan_sampling(data: TrainingData, max_samples: float | None) -> Sampling:
    """Decide the number of draws and each row's chance. Rows of weight 0 affect neither."""
    n_rows, chances = data.table.shape[0], None
    n_draws: float = n_rows
    if data.weights is not None:
        weights = data.to_host(data.weights).ravel()
        chances, n_draws = weights.cumsum(), int(np.count_nonzero(weights))
        chances /= chances[-1]
    if isinstance(max_samples, Integral):
        n_draws = int(max_samples)
    elif max_samples is not None:
        # Only whole sample weights stand for repeated rows; class weights never do.
        given = sample_weights(data)
        if given is not None and are_frequencies(given):
            n_draws = given.sum() if chances is None else given[weights > 0].sum()
        n_draws = max(max_samples * n_draws, 1)
    if n_draws > MAX_ROWS:
        raise ValueError(
            f"max_samples of the total weight makes {n_draws:.3g} draws; the limit is "
            f"{MAX_ROWS:,}. Give max_samples as a number of rows."
        )
    return Sampling(n_rows, int(n_draws), chances)


def drawn_row_weight(data: TrainingData, n_draws: int, class_weight: ClassWeightLike) -> float:
    """How much weight counts as one row of evidence, where a row weighs its number of draws."""
    weights = None if data.weights is None else data.to_host(data.weights)
    total = data.table.shape[0] if weights is None else np.sort(weights, axis=None).sum()
    drawn = 1 + n_draws * (row_weight(weights, class_weight is None) / float(total))
    if class_weight == "balanced_subsample":
        for labels in data.to_host(data.targets).T:
            _, counts = np.unique(labels, return_counts=True)
            drawn *= float(np.mean(counts.mean() / counts))
    return drawn


def sample_weights(data: TrainingData) -> np.ndarray | None:
    """The user's `sample_weight`, on the host. `data.weights` also includes class weights."""
    weights = inputs.read_weights(inputs.computed(data.sample_weight), data.table.shape[0])
    return None if weights is None else weights.ravel()


def bags_of(fitted: Mapping[str, Any]) -> list[Bag]:
    """The sample of each tree in `estimators_`, found by seed, as users may edit that list."""
    seeds = [each.random_state for each in fitted["estimators_"]]
    earlier = {seed: own for kept, own in fitted.get("earlier_samplings_", ()) for seed in kept}
    return [
        Bag(Sampling(*earlier.get(seed, fitted["sampling_"])), path)
        for seed, path in zip(seeds, parameters.path_seeds(seeds), strict=True)
    ]


def earlier_samplings(
    before: Mapping[str, Any], latest: tuple[Any, ...]
) -> list[tuple[list[int], Any]]:
    """The samplings of a warm start's kept trees that differ from the latest, with their seeds."""
    samplings = before.get("earlier_samplings_", [])
    listed = {seed for kept, _ in samplings for seed in kept}
    seeds = {each.random_state for each in before["estimators_"]} - {None}
    return [
        (sorted(seeds.intersection(kept)), own)
        for kept, own in [*samplings, (seeds - listed, before["sampling_"])]
        if not seeds.isdisjoint(kept) and not all(map(np.array_equal, own, latest))
    ]


def out_of_bag_means(
    fitted: FittedAttributes, n_kept: int, leaves_in: Callable[[Forest], np.ndarray]
) -> np.ndarray:
    """Each row's mean over the trees that never drew it; NaN if all did.

    The first `n_kept` trees come from an earlier fit, which may have had other rows.
    """
    trees, bags = [each.tree_ for each in fitted["estimators_"]], bags_of(fitted)
    n_rows, n_left_out = fitted["sampling_"][0], 0
    sums, n_trees = np.zeros((n_rows, trees[0].n_classes.sum())), np.zeros(n_rows)
    for part in slices(len(trees), LEAVES_AT_ONCE // n_rows):
        forest = Forest(trees[part])
        found = zip(forest.each_tree(), bags[part], leaves_in(forest).T, strict=True)
        for at, ((tree, _), bag, leaves) in enumerate(found, part.start):
            is_drawn = bag.is_drawn()
            if at < n_kept and not _grew_on(tree, is_drawn, leaves):
                n_left_out += 1
                continue
            rows = np.flatnonzero(~np.pad(is_drawn, (0, n_rows - len(is_drawn))))
            sums[rows] += tree.targets.value.take(leaves.take(rows), axis=0)
            n_trees[rows] += 1
    if n_left_out:
        warn(
            f"The out-of-bag results leave out {n_left_out} of the {len(trees)} trees, which "
            "warm_start kept from a fit on other rows: there is no telling which of these rows "
            "they drew. To score every tree, put new rows after the earlier ones."
        )
    if not n_trees.all():
        warn(
            "Some inputs do not have OOB scores, as every tree drew them; they are NaN, and "
            "left out of oob_score_. Use more trees."
        )
    return sums / np.where(n_trees, n_trees, np.nan)[:, None]


def _grew_on(tree: Tree, is_drawn: np.ndarray, leaves: np.ndarray) -> bool:
    """Whether the table starts with the tree's own rows, in their order.

    If so, the drawn rows fill each leaf just as they did then. Other rows can do that by chance
    only in a tree of so few leaves that it remembers next to nothing of any one row.
    """
    if len(is_drawn) > len(leaves):
        return False
    counts = np.bincount(leaves[: len(is_drawn)][is_drawn], minlength=tree.node_count)
    return np.array_equal(counts, np.where(tree.feature < 0, tree.n_node_samples, 0))
