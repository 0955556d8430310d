"""The names and types of a model's columns."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from gputree.cells import MAX_ROWS, HostTable, UnusableValueError
from gputree.schema.columns import (
    CategoryColumn,
    Column,
    NumberColumn,
    RankedColumn,
    encode_column,
    learn_column,
)
from gputree.schema.pool import OpenPool, map_on, pool_for
from gputree.schema.selection import marked_columns, positions_by_name
from gputree.schema.sources import FrameSource, Source, TableLike, open_source, position_labels
from gputree.schema.unseen import describe_unseen
from gputree.schema.values import ColumnError, Values
from gputree.tree import Tree
from gputree.tree.targets import Arrays
from gputree.warning import warn

_FLOAT_TYPES = (np.dtype(np.float64), np.dtype(np.float32))


class EncodedTable(NamedTuple):
    """An X that is already encoded. `Schema.encode` returns it unread, with no new warnings."""

    table: HostTable


@dataclass(eq=False)
class Schema(Arrays):
    """Turns X into a table: a 2-D array of numbers, or a canonical `csr_array` if X is sparse.

    NaN marks a missing value. The table is X itself where X is already such an array.
    """

    columns: tuple[Column, ...]
    names: tuple[str, ...] | None = None
    labels: tuple[str, ...] | None = None  # a frame's labels as text, if none was a string

    @classmethod
    def of_numbers(cls, n_features: int) -> Self:
        return cls((NumberColumn(),) * n_features)

    @classmethod
    def learn(
        cls,
        X: TableLike,
        categorical_features: object = "from_dtype",
        open_pool: OpenPool | None = None,
    ) -> tuple[Self, HostTable]:
        source = open_source(X)
        marked = marked_columns(categorical_features, source.names, source.shape[1])
        trusts_types = isinstance(categorical_features, str)
        plain: Column = NumberColumn("boolean" if source.is_boolean else "number")
        columns = [plain] * source.shape[1]

        def learn(at: int, values: Values) -> np.ndarray:
            is_coded = at in marked or (trusts_types and values.declared is not None)
            columns[at], numbers = learn_column(values, is_coded)
            return numbers

        table = _recoded_table(source, source.names, marked, learn, open_pool)
        labels = source.labels if source.names is None and source.is_labelled else None
        return cls(tuple(columns), source.names, labels), table

    @property
    def n_features(self) -> int:
        return len(self.columns)

    @cached_property
    def n_levels(self) -> np.ndarray:
        """The number of levels of each unordered categorical column, and 0 for any other."""
        counts = np.zeros(self.n_features, np.intp)
        for at, column in self._recoded.items():
            if isinstance(column, CategoryColumn) and column.kind == "category":
                counts[at] = len(column.levels)
        return counts

    @cached_property
    def n_categories(self) -> np.ndarray:
        """`n_levels`, with the ordered categorical columns too."""
        return np.array(
            [len(c.levels) if isinstance(c, CategoryColumn) else 0 for c in self.columns]
        )

    @cached_property
    def _recoded(self) -> dict[int, Column]:
        return {at: c for at, c in enumerate(self.columns) if not isinstance(c, NumberColumn)}

    @property
    def is_numeric(self) -> bool:
        """Whether an array of plain numbers needs no recoding."""
        return not self._recoded

    def check_width(self, n_features: int, owner: str) -> None:
        if n_features != self.n_features:
            raise ValueError(
                f"X has {n_features} features, but {owner} is expecting {self.n_features} "
                "features as input."
            )

    def encode(
        self,
        X: TableLike | EncodedTable,
        owner: str,
        open_pool: OpenPool | None = None,
        is_read: Callable[[int], bool] | None = None,
    ) -> HostTable:
        """The table for prediction. Messages call the model `owner`.

        Suspect unseen values get a warning, in the columns that `is_read` says matter.
        """
        if (  # a shortcut, as the general path would dominate predicting a single row
            type(X) is np.ndarray
            and X.dtype in _FLOAT_TYPES
            and X.shape[1:] == (len(self.columns),)
            and 0 < len(X) <= MAX_ROWS
            and self.names is None
            and not self._recoded
        ):
            return X
        if isinstance(X, EncodedTable):
            return X.table
        source = self.aligned(open_source(X), owner)
        names, findings = self.names or source.names, dict[int, str]()

        def inspect(at: int, column: CategoryColumn, values: Values, numbers: np.ndarray) -> None:
            if is_read and (finding := describe_unseen(column, values, numbers)) and is_read(at):
                findings[at] = finding

        def encode(at: int, values: Values) -> np.ndarray:
            return encode_column(self.columns[at], values, partial(inspect, at))

        table = _recoded_table(source, names, self._recoded, encode, open_pool)
        # Warn on the caller's thread, so that its warning filters apply.
        for at in sorted(findings):
            warn(f"Column {names[at] if names else at!r} of X {findings[at]}")
        return table

    def _is_spelled_in(self, source: Source) -> bool:
        return source.is_labelled and {*(self.names or self.labels or ())} <= {
            *(source.labels or ())
        }

    def matched_by_name(self, source: Source) -> Source | None:
        """The source with its columns in the order of training; None if they match by position."""
        wanted = self.names or self.labels
        # If one side has string names and the other has not, columns match by position, unless the
        # labels are equal as text. They are after a round trip through a CSV file.
        is_same_kind = bool(self.names) == bool(source.names)
        if wanted and source.labels and (is_same_kind or self._is_spelled_in(source)):
            if source.labels == wanted:
                return source
            assert isinstance(source, FrameSource)
            return source.select(positions_by_name(wanted, source.labels))
        return None

    def aligned(self, source: Source, owner: str) -> Source:
        """The source with its columns in the order of training, matched by name if possible."""
        if matched := self.matched_by_name(source):
            return matched
        if self.names:
            message = "X does not have valid feature names, but {} was fitted with feature names"
            warn(message.format(owner))
        elif source.names:
            message = "X has feature names, but {} was fitted without feature names"
            warn(message.format(owner))
        elif source.is_labelled and {*(source.labels or ())} == {*position_labels(self.n_features)}:
            message = "X has its numbered columns out of order, but {} matches them by position"
            warn(message.format(owner))
        self.check_width(source.shape[1], owner)
        return source

    def finish(self, tree: Tree) -> tuple[Self, Tree]:
        schema, [tree] = self.finish_all([tree])
        return schema, tree

    def finish_all(self, trees: list[Tree]) -> tuple[Self, list[Tree]]:
        """Drop the training values of ranked columns, keeping only the thresholds of the trees.

        Call it once, on the final trees. This changes the encoding, so the trees that it returns
        cannot read a table that was encoded earlier.
        """
        ranked = {at: c for at, c in self._recoded.items() if isinstance(c, RankedColumn)}
        if not ranked:
            return self, trees
        cuts = [tree.cuts() for tree in trees]
        feature, low, high = map(np.concatenate, zip(*cuts or [(np.empty(0),) * 3], strict=True))
        columns, cuts_at_low = list(self.columns), any(tree.cuts_at_low for tree in trees)
        for at, column in ranked.items():
            on_column = feature == at
            tests = np.flatnonzero(on_column & np.isfinite(high))
            ranks = np.floor(low[tests]).astype(np.intp), np.ceil(high[tests]).astype(np.intp)
            columns[at], places = column.with_thresholds(*ranks, cuts_at_low)
            # A test that only separates missing values has every value on its left.
            low[on_column] = len(np.unique(places))
            low[tests], high[tests] = places, places + 1
        ends = np.cumsum([len(own) for own, _, _ in cuts], dtype=np.intp)
        parts = zip(trees, np.split(low, ends), np.split(high, ends), strict=False)
        return replace(self, columns=tuple(columns)), [tree.with_cuts(*own) for tree, *own in parts]


def _recoded_table(
    source: Source,
    names: tuple[str, ...] | None,
    coded: Iterable[int],
    recode: Callable[[int, Values], np.ndarray],
    open_pool: OpenPool | None,
) -> HostTable:
    """The table, with `recode` applied to the coded columns and the irregular ones."""
    positions = sorted({*coded, *source.irregular_columns()})
    with pool_for(source.shape[0], open_pool) as pool:

        def read(at: int) -> tuple[int, np.ndarray]:
            with errors_in_column(names, at):
                return at, recode(at, source.column(at, pool))

        return source.table(dict(map_on(pool, read, positions)), pool)


@contextmanager
def errors_in_column(names: tuple[str, ...] | None, at: int) -> Iterator[None]:
    """Put the column's name or position in any ColumnError that the block raises."""
    try:
        yield
    except ColumnError as error:
        error.column = names[at] if names else at
        raise


@contextmanager
def named_errors(schema: Schema) -> Iterator[None]:
    """Put a column's name in a backend's error, which has only its number."""
    try:
        yield
    except UnusableValueError as error:
        if schema.names is None or not isinstance(error.column, int):
            raise
        raise UnusableValueError(schema.names[error.column], error.dtype) from None
