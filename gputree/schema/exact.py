"""Comparing numbers and times of different types without rounding either side."""

from collections.abc import Sequence

import numpy as np

from gputree.cells import MAX_EXACT_INTEGER
from gputree.schema.pool import TASK_ROWS, Pool, map_on, row_blocks

MAX_EXACT_FLOAT32 = 2**24
HEAD_ROWS = 64  # usually enough to show that a column needs float64
ATTOSECONDS = {
    "D": 86_400 * 10**18,
    "s": 10**18,
    "ms": 10**15,
    "us": 10**12,
    "ns": 10**9,
    "ps": 10**6,
    "fs": 10**3,
    "as": 1,
}


def exceeds_float64(values: np.ndarray) -> bool:
    """Whether these are integers that float64 could round."""
    is_long = values.dtype.kind in "iu" and values.itemsize == 8
    return is_long and _magnitude(values) > MAX_EXACT_INTEGER


def narrowest_float(arrays: Sequence[np.ndarray], pool: Pool | None = None) -> type[np.floating]:
    """float32 if that holds all these values exactly, else float64."""
    heads = (each[:HEAD_ROWS] for each in arrays if each.dtype.kind == "f")
    unsettled = [each for each in arrays if each.dtype.kind != "f" or len(each) > HEAD_ROWS]
    with np.errstate(over="ignore", under="ignore"):
        fits = all(map(_fits_float32, heads)) and all(map_on(pool, _fits_float32, unsettled))
    return np.float32 if fits else np.float64


def _magnitude(integers: np.ndarray) -> int:
    return max(int(integers.max(initial=0)), -int(integers.min(initial=0)))


def _fits_float32(values: np.ndarray) -> bool:
    if values.dtype.kind in "iu":
        return values.itemsize <= 2 or _magnitude(values) <= MAX_EXACT_FLOAT32
    if values.itemsize <= 4:
        return True
    for rows in row_blocks(len(values), TASK_ROWS):
        part = np.ascontiguousarray(values[rows])
        if np.count_nonzero(part.astype(np.float32) != part) > np.count_nonzero(np.isnan(part)):
            return False  # more values changed than the NaNs, which never equal themselves
    return True


def rounded_up(integers: np.ndarray) -> np.ndarray:
    """Round up to float64, which leaves each integer on its own side of any float threshold."""
    nearest = integers.astype(np.float64)
    in_range = nearest < float(np.iinfo(integers.dtype).max)
    is_below = in_range & (np.where(in_range, nearest, 0).astype(integers.dtype) < integers)
    return np.where(is_below, np.nextafter(nearest, np.inf), nearest)


def tick(values: np.ndarray) -> int:
    """The unit of an array of times, in attoseconds; 1 for anything else."""
    return ATTOSECONDS[np.datetime_data(values.dtype)[0]] if values.dtype.kind in "mM" else 1


def ticks(values: np.ndarray) -> np.ndarray:
    """Times as integer counts of their unit; other arrays as they are."""
    return values.view(np.int64) if values.dtype.kind in "mM" else values


def as_objects(values: np.ndarray) -> np.ndarray:
    """Python values, which compare exactly whatever the array's type; times in attoseconds."""
    objects = ticks(values).astype(object)
    return objects * tick(values) if values.dtype.kind in "mM" else objects


def common_type(*arrays: np.ndarray) -> np.dtype | None:
    """A type that holds all their values exactly. NumPy's own choice may round or overflow."""
    own = [each.dtype for each in arrays]
    kinds = {each.kind for each in own}
    if not kinds & set("mM") and not kinds <= set("biuf"):
        return np.result_type(*own)
    if kinds & set("mM") and len(kinds) > 1:
        return None
    others = [np.dtype(np.int64), np.dtype(np.uint64)] if kinds <= set("biuf") else own
    for dtype in (np.result_type(*own), *others):
        if dtype.kind == "f" and "f" not in kinds:  # integers stay integers
            continue
        if all(holds(dtype, each) for each in arrays):
            return dtype
    return None


def holds(dtype: np.dtype, values: np.ndarray) -> bool:
    """Whether these numbers or times, none missing, are unchanged in that type."""
    if values.dtype == dtype:
        return True
    try:
        with np.errstate(all="ignore"):
            cast = values.astype(dtype)
            is_same = cast.astype(values.dtype) == values
    except OverflowError:
        return False
    return bool((is_same & ((ticks(cast) < 0) == (ticks(values) < 0))).all())


def exact_union(first: np.ndarray, second: np.ndarray) -> np.ndarray | None:
    """Sorted, or None if no type holds the values of both."""
    dtype = common_type(first, second)
    return None if dtype is None else np.union1d(first.astype(dtype), second.astype(dtype))


def count_below(cuts: np.ndarray, values: np.ndarray) -> np.ndarray:
    """How many of the sorted integers or times in `cuts` lie below each value."""
    if cuts.dtype == values.dtype:
        return ticks(cuts).searchsorted(ticks(values))
    # A value exceeds a cut if and only if it exceeds that cut rounded down to the value's type.
    exact = as_objects(cuts) // tick(values)
    if values.dtype.kind in "bf":
        nearest = exact.astype(np.float64)
        floors = np.where(nearest.astype(object) > exact, np.nextafter(nearest, -np.inf), nearest)
        return floors.searchsorted(values)
    values = ticks(values)
    limits = np.iinfo(values.dtype)
    inside = exact[(limits.min <= exact) & (exact <= limits.max)].astype(values.dtype)
    return np.count_nonzero(exact < limits.min) + inside.searchsorted(values)
