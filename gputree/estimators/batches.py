"""Reading the labels and ids of a batch that follows others."""

from typing import Any

import numpy as np

from gputree.backends.problem import MAX_CLASSES, too_many_classes
from gputree.estimators import inputs

MOST_NAMED = 5


def united_classes(known: np.ndarray, met: np.ndarray) -> np.ndarray:
    """Both are sorted. NumPy alone would turn numbers among text into text."""
    if {*met.tolist()} <= {*known.tolist()}:
        return known
    try:
        sorted([known[:1].tolist(), met[:1].tolist()])
        classes = np.union1d(known, met)
    except TypeError:
        raise ValueError(
            f"y holds labels such as {met[:1].tolist()[0]!r}, which cannot be ordered among the "
            f"earlier ones, such as {known[:1].tolist()[0]!r}."
        ) from None
    if len(classes) > MAX_CLASSES:
        raise too_many_classes()
    return classes


def declared_classes(classes: Any) -> np.ndarray:
    """The `classes` argument of `partial_fit`, sorted."""
    return inputs.read_labels(classes, len(classes)).classes[0]


def read_ids(ids: Any, n_rows: int | None = None) -> np.ndarray:
    """As int64, or as text objects."""
    given = inputs.on_host(ids)
    given = list(given) if isinstance(given, set | frozenset) else given
    array = np.atleast_1d(
        np.array(given, None if hasattr(given, "dtype") or isinstance(given, range) else object)
    )
    if array.ndim != 1 or n_rows not in (None, len(array)):
        wanted = "one list" if n_rows is None else f"one for each of the {n_rows} rows of X"
        raise ValueError(f"ids must be {wanted}, but their shape is {array.shape}.")
    types = set(map(type, array)) if array.dtype.kind in "OT" else {array.dtype.type}
    if len(array) and all(issubclass(each, str) for each in types):
        array = np.array(list(map(str, array.tolist())), object)
        is_distinct = len(set(array)) == len(array)
    else:
        array = _whole_numbers(array, types)
        is_distinct = bool((array[1:] > array[:-1]).all() or np.diff(np.sort(array)).all())
    if not is_distinct:
        distinct, count = np.unique(array, return_counts=True)
        raise ValueError(f"ids must not repeat, but these do: {listed(distinct[count > 1])}.")
    return array


def _whole_numbers(array: np.ndarray, types: set[type]) -> np.ndarray:
    # A mask, or floats that have been rounded, would silently name other rows.
    are_integers = all(
        issubclass(each, int | np.integer) and each not in (bool, np.timedelta64) for each in types
    )
    if len(array) and not (
        are_integers and -(2**63) <= int(array.min()) <= int(array.max()) < 2**63
    ):
        found = " and ".join(sorted(each.__name__ for each in types))
        raise ValueError(
            f"ids must all be 64-bit integers or all be text, with none missing; they are {found}."
        )
    return array.astype(np.int64)


def listed(ids: np.ndarray) -> str:
    more = f" and {len(ids) - MOST_NAMED:,} more" * (len(ids) > MOST_NAMED)
    return ", ".join(map(repr, ids[:MOST_NAMED].tolist())) + more
