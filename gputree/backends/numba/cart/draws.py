"""A node's own shuffle of the features. Twin: `drawn_features` in engine/draws.py."""

from gputree.backends.numba.cart.state import Growth
from gputree.backends.numba.runtime.compiling import inlined
from gputree.backends.numba.runtime.scalars import bit_length
from gputree.engine.draws import (
    FOR_SHUFFLE,
    FOR_TURN,
    ROUND_KEY_STEP,
    SHUFFLE_ROUNDS,
    mix,
    shuffle_round,
)
from gputree.engine.elementwise import unsigned, where, whole


@inlined
def draw_features(growth: Growth, start: int, end: int) -> None:
    """Put the features at these places of the shuffle in `drawn`."""
    n_features, drawn = growth.columns.n_features, growth.drawn
    if growth.n_drawn == n_features:
        return  # it lists them all, in order
    key, n_bits = mix(growth.path + FOR_SHUFFLE), bit_length(n_features - 1)
    turn = whole(mix(growth.path + FOR_TURN) % unsigned(n_features))
    for place in range(start, end):
        value = place
        while True:
            for step in range(SHUFFLE_ROUNDS):
                value = shuffle_round(value, whole(key >> step * ROUND_KEY_STEP), n_bits)
            if value < n_features:
                break
        drawn[place - start] = value + turn - where(value + turn < n_features, 0, n_features)
