"""Reads the ids of rows, and refuses those that would change other rows than were meant."""

import warnings
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gputree.cli.reading.accents import spelled_as
from gputree.cli.reading.column import Column, Spelling
from gputree.export.wording import count

_ROUNDED = r"(?i)^\d([.,]\d+)?e\+\d+$"


def read_ids(column: Column, is_used: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
    """The ids of the used rows: as text, unless the `known` ones are integers."""
    text = replace(column, spelling=Spelling(missing=[])).text.filter(is_used)
    # A data frame writes 7 as 7.0 once its column has had a missing value.
    text = pc.replace_substring_regex(text, r"^(-?\d+)[.,]0+$", r"\1")
    _refuse(column, is_used, text.is_null(), "is not an id; every row needs one")
    is_rounded = pc.match_substring_regex(text, _ROUNDED)
    _refuse(column, is_used, is_rounded, "is an id that has lost digits; save the ids as text")
    if known is not None and known.dtype != object:
        is_other = pc.invert(pc.match_substring_regex(text, r"^-?\d{1,19}$"))
        _refuse(column, is_used, is_other, "is not a whole number, as the model's ids are")
        text = text.cast(pa.int64())
    elif known is not None:
        text = spelled_as(text, pa.array(known, pa.string()))
    is_repeat = pc.index_in(text, text).to_numpy() < np.arange(len(text))
    _refuse(column, is_used, is_repeat, "is also the id of an earlier row")
    return text.to_numpy()


def read_known_ids(column: Column, is_used: np.ndarray, known: np.ndarray) -> np.ndarray:
    ids = read_ids(column, is_used, known)
    is_new = pc.invert(pc.is_in(pa.array(ids), pa.array(known)))
    _refuse(column, is_used, is_new, "is not the id of any row in the model")
    return ids


def read_new_ids(column: Column, is_used: np.ndarray, known: np.ndarray) -> np.ndarray:
    ids = read_ids(column, is_used, known)
    new, old = pa.array(ids), pa.array(known)
    problem = "is already the id of a row in the model; --correct replaces such rows"
    _refuse(column, is_used, pc.is_in(new, old), problem)
    if known.dtype == object:
        alike = pc.index_in(_normalised(new), _normalised(old))
        if (row := pc.index(alike.is_valid(), True).as_py()) >= 0:
            message = f"added {ids[row]!r} as a new id, although the model has "
            warnings.warn(f"{message}{known[alike[row].as_py()]!r}", stacklevel=1)
    return ids


def _normalised(ids: pa.Array) -> pa.Array:
    return pc.utf8_ltrim(pc.utf8_lower(ids), "0")


def _refuse(column: Column, is_used: np.ndarray, is_wrong: object, problem: str) -> None:
    if len(rows := np.flatnonzero(is_used)[np.asarray(is_wrong, bool)]):
        others = f" (and {count(len(rows) - 1, 'more such row')})" if len(rows) > 1 else ""
        raise column.error_at(int(rows[0]), problem + others)
