"""The rows that an incremental tree keeps.

Every change returns a new `KeptRows` and leaves the old one valid, so a failed call loses nothing.
To do that without copying, the arrays have more rows (*slots*) than are in use. New rows go into
spare slots, and a removal only clears a mask.
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from gputree.cells import MAX_ROWS, check_shape, float_type
from gputree.engine.problem import label_type
from gputree.moved_names import renamed_in
from gputree.schema import RankedColumn, Schema
from gputree.schema.exact import MAX_EXACT_FLOAT32
from gputree.schema.extending import Recoding, trimmed
from gputree.training.batches import listed, places_among

ROWS_PER_SPARE_SLOT, MIN_SPARE_SLOTS = 8, 64
FEW_IDS = 32  # below this, comparing with each id is faster than building a lookup table
SAMPLED_LABELS = 1 << 14

__getattr__ = renamed_in(__name__)


class IdentifiedRows(NamedTuple):
    table: np.ndarray
    targets: np.ndarray  # (rows, 1): numbers, or places in the classes
    weights: np.ndarray  # (rows, 1)
    ids: np.ndarray


@dataclass(frozen=True, eq=False)
class KeptRows:
    schema: Schema  # before `finish`; it may list values that only removed rows had
    classes: np.ndarray | None
    slots: IdentifiedRows
    is_current: np.ndarray
    n_used: int  # slots, counting those of removed rows
    n_arrived: int  # rows ever added, from which default ids go on
    # A list of one number, shared by all versions that share `slots`: how many slots any of them
    # has filled. Only a version that has used that many may append in place.
    n_filled: list[int] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        schema: Schema,
        classes: np.ndarray | None,
        parts: list[IdentifiedRows],
        n_arrived: int,
        kept: np.ndarray | None = None,
    ) -> Self:
        """Copy the parts into new slots. `kept`, if given, selects rows of the first part."""
        n_rows = sum(len(part.ids) for part in parts[1:]) + len(
            parts[0].ids if kept is None else kept
        )
        check_shape((n_rows, schema.n_features))
        size = min(n_rows + max(n_rows // ROWS_PER_SPARE_SLOT, MIN_SPARE_SLOTS), MAX_ROWS)
        tables, targets, weights, ids = zip(*parts, strict=True)
        slots = IdentifiedRows(
            _padded(tables, kept, size, _cell_type(schema, *tables)),
            _padded(
                targets, kept, size, np.float64 if classes is None else label_type(len(classes))
            ),
            _padded(weights, kept, size, np.float64),
            _padded(ids, kept, size, ids[-1].dtype),
        )
        return cls(schema, classes, slots, np.arange(size) < n_rows, n_rows, n_arrived, [n_rows])

    @property
    def n_rows(self) -> int:
        return int(np.count_nonzero(self.is_current))

    def current(self) -> IdentifiedRows:
        return IdentifiedRows(*(each.compress(self.is_current, axis=0) for each in self.slots))

    def is_blank(self, column: int) -> bool:
        return bool(np.isnan(self.slots.table[self.is_current, column]).all())

    def _slots_among(self, ids: np.ndarray) -> np.ndarray:
        own = self.slots.ids[: self.n_used]
        if len(ids) and ids.dtype != own.dtype:
            kind = "text" if own.dtype == object else "integers"
            raise ValueError(f"The ids of this model's rows are {kind}; pass ids of that kind.")
        if own.dtype == object:
            is_wanted = np.fromiter(map(set(ids).__contains__, own), bool, len(own))
        else:
            is_wanted = np.isin(own, ids, kind="sort" if len(ids) < FEW_IDS else None)
        return np.flatnonzero(is_wanted & self.is_current[: self.n_used])

    def require_new(self, ids: np.ndarray) -> None:
        if len(taken := self._slots_among(ids)):
            raise ValueError(
                f"The model already has rows with these ids: {listed(self.slots.ids[taken])}. "
                "Pass other ids, or call `update` to correct those rows."
            )

    def find(self, ids: np.ndarray) -> np.ndarray:
        """Return each id's slot. An unknown id is an error."""
        slots = self._slots_among(ids)
        found = self.slots.ids[slots]
        if len(slots) < len(ids):
            known = set(found.tolist())
            unknown = ids[[each not in known for each in ids.tolist()]]
            raise ValueError(f"The model has no rows with these ids: {listed(unknown)}.")
        slots[ids.argsort()] = slots[found.argsort()]
        return slots

    def without(self, slots: np.ndarray) -> Self:
        is_current = self.is_current.copy()
        is_current[slots] = False
        return replace(self, is_current=is_current)

    def with_rows(
        self, added: IdentifiedRows, recoding: Recoding, classes: np.ndarray | None, n_new: int
    ) -> Self:
        """Append rows, which are already coded by `recoding.schema` and by `classes`."""
        end, schema = self.n_used + len(added.ids), recoding.schema
        if (
            recoding.places
            or classes is not self.classes
            or self.n_filled != [self.n_used]
            or end > len(self.is_current)
            or not _holds_exactly(self.slots.table.dtype, schema, added.table)
        ):
            return self.repacked(recoding, classes, [added], self.n_arrived + n_new)
        self.n_filled[0], is_current = end, self.is_current.copy()
        for slots, values in zip((*self.slots, is_current), (*added, True), strict=True):
            slots[self.n_used : end] = values
        return replace(
            self, schema=schema, is_current=is_current, n_used=end, n_arrived=self.n_arrived + n_new
        )

    def repacked(
        self,
        recoding: Recoding,
        classes: np.ndarray | None,
        added: list[IdentifiedRows],
        n_arrived: int,
    ) -> Self:
        rows, kept = self.slots, np.flatnonzero(self.is_current)
        if self.classes is not None and classes is not None and classes is not self.classes:
            rows = rows._replace(targets=places_among(classes, self.classes).take(rows.targets))
        packed = self.of(recoding.schema, classes, [rows, *added], n_arrived, kept)
        recoding.apply(packed.slots.table[: len(kept)])
        _fill_spare(packed.slots.table, packed.n_used)
        return packed

    def tidied(self) -> Self:
        """Repack the rows if a class has lost its last row, or most slots hold removed rows."""
        classes = self.classes
        if classes is not None:
            labels = self.slots.targets[:, 0]
            # The first few rows usually show every class.
            for rows in (slice(SAMPLED_LABELS), slice(None)):
                is_met = (
                    np.bincount(labels[rows][self.is_current[rows]], minlength=len(classes)) > 0
                )
                if is_met.all():
                    break
            else:
                classes = classes[is_met]
        if classes is self.classes and 2 * self.n_rows >= self.n_used:
            return self
        recoding = trimmed(self.schema, self.slots.table, self.is_current, times_too=True)
        return self.repacked(recoding, classes, [], self.n_arrived)

    def __reduce__(self) -> tuple[Any, ...]:
        """Keep every trace of removed rows out of a pickle."""
        schema, rows = self.cleaned()
        return self.of, (schema, self.classes, [rows], self.n_arrived)

    def cleaned(self) -> tuple[Schema, IdentifiedRows]:
        """The current rows, and a schema with nothing that only removed rows had."""
        rows = self.current()
        recoding = trimmed(self.schema, rows.table, slice(None), times_too=True)
        recoding.apply(rows.table)
        return recoding.schema, rows


def _cell_type(schema: Schema, *tables: np.ndarray) -> np.dtype[Any]:
    ranked = [len(own.cuts) for own in schema.columns if isinstance(own, RankedColumn)]
    least = np.float64 if max(ranked, default=0) > MAX_EXACT_FLOAT32 else np.float32
    return np.result_type(least, *(float_type(table.dtype) for table in tables))


def _holds_exactly(dtype: np.dtype[Any], schema: Schema, table: np.ndarray) -> bool:
    with np.errstate(all="ignore"):
        is_exact = np.array_equal(table.astype(dtype), table, equal_nan=True)
    return is_exact and np.can_cast(_cell_type(schema), dtype)


def _padded(
    parts: tuple[np.ndarray, ...], kept: np.ndarray | None, size: int, dtype: DTypeLike
) -> np.ndarray:
    slots, end = np.empty((size, *parts[0].shape[1:]), dtype), 0
    if kept is not None:
        first, parts, end = parts[0].astype(dtype, copy=False), parts[1:], len(kept)
        first.take(kept, axis=0, out=slots[:end], mode="wrap")
    for part in parts:
        slots[end : end + len(part)], end = part, end + len(part)
    _fill_spare(slots, end)
    return slots


def _fill_spare(slots: np.ndarray, n_used: int) -> None:
    """Fill the spare slots with copies of rows, since bins are chosen from a sample of slots."""
    slots[:n_used].take(np.arange(len(slots) - n_used), axis=0, out=slots[n_used:], mode="wrap")
