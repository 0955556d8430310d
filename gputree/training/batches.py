"""Reading a batch that follows others: its columns, labels and ids."""

from collections.abc import Iterator, KeysView
from typing import Any

import numpy as np

from gputree.engine.problem import MAX_CLASSES, too_many_classes
from gputree.schema.exact import exact_union
from gputree.storage.validation import require
from gputree.training import inputs
from gputree.type_names import ColumnLike

MOST_NAMED = 5


def united_classes(known: np.ndarray, met: np.ndarray) -> np.ndarray:
    """Merge two sorted arrays of labels. Returns `known` itself if `met` adds nothing."""
    classes = _union(known, met)
    if classes is None:
        raise ValueError(
            f"y holds labels such as {_example(met)}, which cannot be ordered among the earlier "
            f"ones, such as {_example(known)}, or kept exactly in one type with them."
        )
    if len(classes) > MAX_CLASSES:
        raise too_many_classes()
    return known if len(classes) == len(known) else classes


def _union(known: np.ndarray, met: np.ndarray) -> np.ndarray | None:
    try:
        if not {known.dtype.kind, met.dtype.kind} & set("mM"):
            sorted([known[:1].tolist(), met[:1].tolist()])  # NumPy would turn numbers into text
        return exact_union(known, met)
    except TypeError:
        return None


def _example(labels: np.ndarray) -> str:
    return str(labels[0]) if labels.dtype.kind in "mM" else repr(labels[:1].tolist()[0])


def places_among(classes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each label's index in `classes`. The cast keeps large integers exact."""
    return classes.searchsorted(labels.astype(classes.dtype, copy=False))


def declared_classes(classes: ColumnLike) -> np.ndarray | None:
    """The `classes` argument of `partial_fit`, sorted; None if it names none."""
    listing = _as_list(inputs.on_host(classes))
    if listing is None or np.shape(listing) == (0,):
        return None
    if np.ndim(listing) != 1:
        raise ValueError(f"classes must be one list of labels, not {classes!r}.")
    try:
        return inputs.read_labels(listing, len(listing)).classes[0]
    except ValueError as error:
        raise ValueError(f"classes must hold labels that y could hold. {error}") from None


def require_classes(labels: Any, name: str) -> None:
    """Refuse a model file unless these labels are sorted and distinct, as `fit` leaves them."""
    is_array = isinstance(labels, np.ndarray) and labels.ndim == 1 and len(labels) > 0
    is_sorted = is_array and np.array_equal(
        inputs.read_labels(labels, len(labels)).classes[0], labels
    )
    require(is_sorted, f"`{name}` does not list sorted labels")


def _as_list(given: Any) -> Any:
    return list(given) if isinstance(given, set | frozenset | KeysView | Iterator) else given


def read_ids(ids: ColumnLike, n_rows: int | None = None) -> np.ndarray:
    """Check that ids are distinct, and return them as int64 or as an object array of text."""
    if isinstance(ids, set | frozenset) and n_rows not in (None, 1):
        raise ValueError("ids is a set, which has no order to match the rows of X; pass a list.")
    if np.ma.is_masked(ids):
        raise ValueError("ids has masked values; none may be missing.")
    given = _as_list(inputs.on_host(ids))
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
