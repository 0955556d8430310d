"""What one multiprocessor holds on each kind of card, from libcu++'s `arch_traits`."""

from typing import NamedTuple

KIB = 1024


class Card(NamedTuple):
    threads: int
    blocks: int
    shared_bytes: int  # the most that one block may ask for


CARDS = {
    "sm_75": Card(1024, 16, 64 * KIB),  # T4, RTX 20
    "sm_80": Card(2048, 32, 163 * KIB),  # A100
    "sm_86": Card(1536, 16, 99 * KIB),  # A10, RTX 30
    "sm_90": Card(2048, 32, 227 * KIB),  # H100
    "sm_120": Card(1536, 24, 99 * KIB),  # RTX 50
}
T4 = CARDS["sm_75"]
