"""Randomness as a function of a node's path, never of the order of work.

Twin: kernels/common/draws.cuh.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gputree.engine.elementwise import Numbers, unsigned
from gputree.engine.problem import Features
from gputree.ranges import slices

DRAWS_AT_ONCE = 1 << 15
MAX_DRAWN_TOGETHER = 32
SHUFFLE_ROUNDS, ROUND_KEY_STEP = 4, 16  # each round's key starts this many bits further on
MIX_STEP = 0x9E3779B97F4A7C15
MIX_FIRST_FACTOR, MIX_SECOND_FACTOR = 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
# Added to a node's path, to give each use its own random numbers. 0 and 1 lead to its children.
FOR_SHUFFLE, FOR_TURN, FOR_BOOTSTRAP, FOR_BAG = 2, 3, 4, 5


def mix(bits: Numbers) -> Numbers:
    """The SplitMix64 step."""
    mixed = unsigned(bits) + np.uint64(MIX_STEP)
    mixed = (mixed ^ mixed >> 30) * np.uint64(MIX_FIRST_FACTOR)
    mixed = (mixed ^ mixed >> 27) * np.uint64(MIX_SECOND_FACTOR)
    return mixed ^ mixed >> 31


def child_paths(path: np.ndarray) -> np.ndarray:
    return mix(path[:, None] + np.arange(2, dtype=np.uint64)).ravel()


def random_bits(path: Numbers, subject: Numbers) -> Numbers:
    return mix(mix(~path) + unsigned(subject))


def uniform(bits: Numbers) -> Numbers:
    return (bits >> 11) * 2.0**-53


def bootstrap_share(seed: Numbers, number: Numbers) -> Numbers:
    """Where a tree's draw of this number falls among the rows, from 0 to 1."""
    return uniform(random_bits(mix(seed + FOR_BOOTSTRAP), number))


def bag_share(seed: Numbers, row: Numbers) -> Numbers:
    """From 0 to 1. A round of boosting takes the rows for which this is lowest."""
    return uniform(random_bits(mix(seed + FOR_BAG), row))


def shuffle_round(value: Numbers, key: Numbers, n_bits: int) -> Numbers:
    """One of the SHUFFLE_ROUNDS steps that permute the numbers of this many bits."""
    value = (value * (key | 1) + (key >> 8)) & (1 << n_bits) - 1
    return value ^ value >> (n_bits + 1) // 2


class Sampling(NamedTuple):
    """How each tree draws its rows, with replacement."""

    n_rows: int
    n_draws: int
    chances: np.ndarray | None  # their running sum, which ends at 1; None if all are equal

    def rows(self, seed: np.uint64, draws: slice = slice(None)) -> np.ndarray:
        number = np.arange(*draws.indices(self.n_draws), dtype=np.uint64)
        share: np.ndarray = bootstrap_share(np.array([seed]), number)
        if self.chances is None:
            return (share * self.n_rows).astype(np.intp)
        return self.chances.searchsorted(share, "right")

    def counts(self, seed: np.uint64) -> np.ndarray:
        counts = np.zeros(self.n_rows, np.int32)
        for draws in slices(self.n_draws, DRAWS_AT_ONCE):
            np.add.at(counts, self.rows(seed, draws), np.int32(1))
        return counts


def drawn_features(features: Features, path: np.ndarray, draw: range) -> np.ndarray:
    """Shaped (draws, nodes): these places of each node's own shuffle of the features."""
    n_features = len(features.n_levels)
    if not features.are_drawn:
        return np.arange(draw.start, draw.stop)[:, None].repeat(len(path), axis=1)
    # A keyed permutation of the next power of two, repeated until it lands on a feature.
    n_bits = (n_features - 1).bit_length()
    word = np.min_scalar_type(512 * n_features)  # only the low bits of its products count
    first_bits = ROUND_KEY_STEP * np.arange(SHUFFLE_ROUNDS, dtype=np.uint64)
    keys = (mix(path + FOR_SHUFFLE) >> first_bits[:, None]).astype(word)

    def permuted(value: np.ndarray, keys: np.ndarray) -> np.ndarray:
        for key in keys:
            value = shuffle_round(value, key, n_bits)
        return value

    feature = permuted(np.arange(draw.start, draw.stop, dtype=word)[:, None], keys)
    pending = np.flatnonzero(feature >= n_features)
    while len(pending):
        value = permuted(feature.take(pending), keys.take(pending % len(path), 1))
        feature.ravel()[pending] = value
        pending = pending.compress(value >= n_features)
    # The turn makes every feature exactly as likely in every place.
    feature += (mix(path + FOR_TURN) % n_features).astype(word)
    return np.minimum(feature, feature - word.type(n_features)).astype(np.intp)


def drawn_in_groups(
    features: Features, path: np.ndarray, draw: range
) -> Callable[[slice], np.ndarray]:
    """`drawn_features` for slices of the nodes. A call costs much, but a wide result is huge."""
    if not features.are_drawn or len(draw) > MAX_DRAWN_TOGETHER:
        return lambda nodes: drawn_features(features, path[nodes], draw)
    drawn = drawn_features(features, path, draw)
    return lambda nodes: drawn[:, nodes]
