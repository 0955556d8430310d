"""Randomness as a function of a node's path, never of the order of work. Twin: draws.cuh."""

import numpy as np

from gputree.backends.problem import Features


def mix(bits: np.ndarray) -> np.ndarray:
    """The SplitMix64 step."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> 27) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> 31


def child_paths(path: np.ndarray) -> np.ndarray:
    return mix(path[:, None] + np.arange(2, dtype=np.uint64)).ravel()


def random_bits(path: np.ndarray, subject: np.ndarray) -> np.ndarray:
    return mix(mix(~path) + subject.astype(np.uint64))


def uniform(bits: np.ndarray) -> np.ndarray:
    return (bits >> 11) * 2.0**-53


def drawn_features(features: Features, path: np.ndarray, draw: range) -> np.ndarray:
    """Shaped (draws, nodes): these places of each node's own shuffle of the features."""
    n_features = len(features.n_levels)
    place = np.arange(draw.start, draw.stop)[:, None].repeat(len(path), axis=1)
    if not features.are_drawn:
        return place
    # A keyed permutation of the next power of two, repeated until it lands on a feature.
    n_bits = (n_features - 1).bit_length()
    key, feature = np.tile(mix(path + 2), len(draw)), place.ravel().astype(np.uint64)
    pending = np.arange(len(feature))
    while len(pending):
        value, own_key = feature[pending], key[pending]
        for step in range(4):
            part = own_key >> 16 * step
            value = (value * (part | 1) + (part >> 8)) & (1 << n_bits) - 1
            value ^= value >> (n_bits + 1) // 2
        feature[pending] = value
        pending = pending[value >= n_features]
    # The turn makes every feature exactly as likely in every place.
    turn = mix(path + 3) % n_features
    return ((feature.reshape(place.shape) + turn) % n_features).astype(np.intp)
