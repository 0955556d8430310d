"""Finding columns by name or position."""

import difflib
from numbers import Integral

import numpy as np

MAX_LISTED_NAMES = 5


def marked_columns(marks: object, names: tuple[str, ...] | None, n_features: int) -> set[int]:
    """The positions that a value of `categorical_features` lists."""
    if marks is None or (isinstance(marks, str) and marks == "from_dtype"):
        return set()
    if isinstance(marks, str) or not np.iterable(marks):
        raise ValueError(
            'categorical_features must be "from_dtype", None, or a list of column names, '
            f"indices or booleans; it is {marks!r}."
        )
    marks = list(marks)
    if marks and all(isinstance(mark, bool | np.bool_) for mark in marks):
        if len(marks) != n_features:
            raise ValueError(
                f"categorical_features is a mask of {len(marks)} booleans, "
                f"but X has {n_features} columns."
            )
        return set(np.flatnonzero(marks).tolist())
    return {_position(mark, names, n_features) for mark in marks}


def _position(mark: object, names: tuple[str, ...] | None, n_features: int) -> int:
    if not isinstance(mark, str):
        if (
            isinstance(mark, Integral)
            and not isinstance(mark, bool)
            and 0 <= int(mark) < n_features
        ):
            return int(mark)
        raise ValueError(
            f"categorical_features holds {mark}, which is neither a column name "
            f"nor an index from 0 to {n_features - 1}."
        )
    mark = str(mark)
    if names is None:
        raise ValueError(
            f"categorical_features names {mark!r}, but X has no column names; use indices."
        )
    if mark not in names:
        hint = "".join(f" Did you mean {n!r}?" for n in difflib.get_close_matches(mark, names, 1))
        raise ValueError(f"categorical_features names {mark!r}, which is not a column of X.{hint}")
    return names.index(mark)


def positions_by_name(wanted: tuple[str, ...], given: tuple[str, ...]) -> list[int]:
    position = {name: at for at, name in enumerate(given)}
    if absent := set(wanted) - set(given):
        # scikit-learn's wording, which its users' code may look for.
        raise ValueError(
            "The feature names should match those that were passed during fit.\n"
            + _listed("Feature names unseen at fit time", set(given) - set(wanted))
            + _listed("Feature names seen at fit time, yet now missing", absent)
        )
    return [position[name] for name in wanted]


def _listed(title: str, names: set[str]) -> str:
    shown = sorted(names)[:MAX_LISTED_NAMES] + ["..."] * (len(names) > MAX_LISTED_NAMES)
    return f"{title}:\n" + "".join(f"- {name}\n" for name in shown) if names else ""
