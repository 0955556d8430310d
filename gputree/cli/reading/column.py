"""A column's cells as the file holds them, with what it takes to read them and to name one."""

from argparse import Namespace
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gputree.cli.arguments import MISSING_WORDS
from gputree.cli.errors import CommandError
from gputree.cli.wording import quote_cell


@dataclass(frozen=True)
class Spelling:
    """How a file writes its values. A model keeps this for the files that it is given later."""

    missing: list[str] = field(default_factory=lambda: list(MISSING_WORDS))
    decimal_comma: bool = False
    date_order: str | None = None
    # By column name; filled in as columns show their order, so that it holds for later batches.
    date_orders_seen: dict[str, str] = field(default_factory=dict)

    def overridden_by(self, options: Namespace) -> Self:
        given = {
            name: getattr(options, name) for name in ("missing", "decimal_comma", "date_order")
        }
        return replace(self, **{name: value for name, value in given.items() if value is not None})

    @property
    def missing_marks(self) -> list[str]:
        return ["", *(word.strip().lower() for word in self.missing)]


@dataclass(frozen=True)
class Column:
    name: str
    cells: pa.ChunkedArray
    spelling: Spelling
    source: str
    rows_above: int = 0  # in earlier batches
    rows: np.ndarray | None = None  # if the cells are a sample: where each is from

    def as_written(self) -> pa.ChunkedArray:
        try:
            return self.cells.cast(pa.string())
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            raise CommandError(
                f"{self.source}: column {self.name!r} has the type {self.cells.type}, which cannot "
                "be used; leave it out (--ignore, when training)"
            ) from None

    @cached_property
    def text(self) -> pa.ChunkedArray:
        """Trimmed, with accents composed, and null where missing."""
        text = self.as_written()
        if pc.all(pc.string_is_ascii(text), min_count=0).as_py():  # several times faster
            text = pc.ascii_trim_whitespace(text)
            lowered = pc.ascii_lower(text)
        else:
            text = pc.utf8_normalize(pc.utf8_trim_whitespace(text), "NFC")
            lowered = pc.utf8_lower(text)
        is_missing = pc.is_in(lowered, pa.array(self.spelling.missing_marks))
        return pc.if_else(is_missing, None, text)

    def is_filled(self) -> np.ndarray:
        """Whether each cell holds anything, even a mark for a missing value."""
        if not pa.types.is_string(self.cells.type):
            return self.cells.is_valid().to_numpy()
        return pc.not_equal(pc.utf8_trim_whitespace(self.cells), "").fill_null(False).to_numpy()

    def error_at(self, row: int, problem: str) -> CommandError:
        above = self.rows_above + row if self.rows is None else self.rows[row]
        place = f"{self.source}, data row {above + 1}, column {self.name!r}"
        return CommandError(f"{place}: {quote_cell(self.cells[row].as_py())} {problem}")

    def error_at_text(self, text: str, problem: str) -> CommandError:
        return self.error_at(pc.index(self.text, text).as_py(), problem)
