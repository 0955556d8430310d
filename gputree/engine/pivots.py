"""Where a random cut falls. Twin: kernels/cart/random_cuts.cu."""

from gputree.engine.draws import random_bits, uniform
from gputree.engine.elementwise import Numbers, single, typed_like, where


def drawn_pivots(
    path: Numbers, feature: Numbers, lowest: Numbers, highest: Numbers
) -> tuple[Numbers, Numbers]:
    """Each pair's pivot, and whether its missing values go right."""
    bits = random_bits(path, feature)
    share = uniform(bits)
    drawn = lowest * (1 - share) + highest * share
    # As float32 if that fits, so that the table's own float type makes no difference.
    own, short = typed_like(drawn, lowest), single(drawn)
    pivot = where((lowest <= own) & (own < highest), own, lowest)
    pivot = where((lowest <= short) & (short < highest), short, pivot)
    # A constant feature can still part its missing rows from the rest.
    return pivot, (bits & 1 == 1) | (lowest == highest)
