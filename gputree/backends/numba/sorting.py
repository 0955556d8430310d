"""Sorting integer keys, each with an item that moves along. Equal keys keep their order."""

import numpy as np

from gputree.backends.numba.runtime.compiling import inlined, loop
from gputree.backends.numba.runtime.records import Ints, Longs, Record
from gputree.backends.numba.runtime.scalars import bit_length, bits_of, float_of
from gputree.engine.elementwise import larger, smaller, unsigned, whole

LOWEST_KEY = -(1 << 63)  # no number's key comes within 2**52 of it
MAX_INSERTED = 24  # keys that an insertion sort orders sooner than buckets do
BUCKET_BITS = 11


class Sorter(Record):
    keys: Longs
    items: Ints
    spare_keys: Longs
    spare_items: Ints
    bucket_ends: Ints
    unsorted: Ints  # a stack of ranges


def new_sorter(size: int) -> Sorter:
    """Its keys have room for one more, which marks their end."""
    return Sorter(
        keys=np.empty(size + 1, np.int64),
        items=np.empty(size, np.int32),
        spare_keys=np.empty(size, np.int64),
        spare_items=np.empty(size, np.int32),
        bucket_ends=np.empty(1 << BUCKET_BITS, np.int32),
        unsorted=np.empty(2 * (size // MAX_INSERTED + 1), np.int32),
    )


@inlined
def key_of(value: float) -> int:
    """An integer in the order of the values, which are not NaN. The two zeros get one key."""
    bits = bits_of(value + 0.0)
    return bits ^ (bits >> 63 & ~LOWEST_KEY)


@inlined
def value_of(key: int) -> float:
    return float_of(key ^ (key >> 63 & ~LOWEST_KEY))


@loop
def sort(sorter: Sorter, start: int, end: int) -> None:
    """Deal long ranges into buckets by their leading bits, then finish with one insertion sort."""
    keys, items, unsorted = sorter.keys, sorter.items, sorter.unsorted
    unsorted[0], unsorted[1] = start, end
    height = 2 if end - start > MAX_INSERTED else 0
    while height:
        height = _deal(sorter, unsorted[height - 2], unsorted[height - 1], height - 2)
    for at in range(start + 1, end):
        key, item, place = keys[at], items[at], at
        while place > start and keys[place - 1] > key:
            keys[place], items[place] = keys[place - 1], items[place - 1]
            place -= 1
        keys[place], items[place] = key, item


@inlined
def _deal(sorter: Sorter, start: int, end: int, height: int) -> int:
    """Return the height of the stack, with the buckets that are still long put on it."""
    keys, items, ends, n = (
        sorter.keys[start:],
        sorter.items[start:],
        sorter.bucket_ends,
        end - start,
    )
    lowest = highest = keys[0]
    for at in range(n):
        lowest, highest = smaller(lowest, keys[at]), larger(highest, keys[at])
    if lowest == highest:
        return height
    shift = larger(bit_length(highest - lowest) - smaller(bit_length(n) + 1, BUCKET_BITS), 0)
    n_buckets = whole(unsigned(highest - lowest) >> shift) + 1
    for bucket in range(n_buckets):
        ends[bucket] = 0
    for at in range(n):
        sorter.spare_keys[at], sorter.spare_items[at] = keys[at], items[at]
        ends[unsigned(keys[at] - lowest) >> shift] += 1
    first = 0
    for bucket in range(n_buckets):
        size, ends[bucket] = ends[bucket], first
        if size > MAX_INSERTED and shift:
            sorter.unsorted[height] = start + first
            sorter.unsorted[height + 1] = start + first + size
            height += 2
        first += size
    for at in range(n):
        bucket = whole(unsigned(sorter.spare_keys[at] - lowest) >> shift)
        place = ends[bucket]
        keys[place], items[place] = sorter.spare_keys[at], sorter.spare_items[at]
        ends[bucket] = place + 1
    return height
