"""A column's cells as the file holds them, with what it takes to read them and to name one."""

from argparse import Namespace
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gputree.cli.arguments import MISSING_WORDS
from gputree.cli.errors import CommandError
from gputree.cli.reading.accents import composed, is_ascii, spelled_as
from gputree.cli.wording import quote_cell

USUAL_EARLIEST_YEAR = 1969  # as in POSIX


@dataclass(frozen=True)
class Spelling:
    """How a file writes its values. A model keeps this for the files that it is given later."""

    missing: list[str] = field(default_factory=lambda: list(MISSING_WORDS))
    # Words that usually mean missing, but are real categories in a column of similar codes: NA is
    # Namibia, and NAN is the airport of Nadi.
    code_words: list[str] = field(default_factory=lambda: ["NA", "NAN"])
    decimal_comma: bool = False
    date_order: str | None = None
    earliest_year: int | None = None  # the first of the 100 years that a two-digit year can mean
    # What each column has shown so far, by name, so that later batches are read the same way.
    date_orders_seen: dict[str, str] = field(default_factory=dict)
    short_years_seen: dict[str, bool] = field(default_factory=dict)  # if their century was assumed
    codes_seen: dict[str, str] = field(default_factory=dict)
    forms_seen: dict[str, list[str]] = field(default_factory=dict)  # values not typed in NFC

    @classmethod
    def from_record(cls, record: dict[str, Any] | None) -> Self:
        if record is None:
            return cls()
        # Version 0.2.0 had no such setting, and read all two-digit years so.
        older: dict[str, Any] = {"earliest_year": USUAL_EARLIEST_YEAR}
        return cls(**older | record)

    def to_record(self) -> dict[str, Any]:
        """The settings to save. `forms_seen` is left out, as it holds values from the table."""
        return asdict(replace(self, forms_seen={}))

    def overridden_by(self, options: Namespace) -> Self:
        names = ("missing", "decimal_comma", "date_order", "earliest_year")
        given = {name: value for name in names if (value := getattr(options, name)) is not None}
        named = {word.strip().upper() for word in options.missing or ()}
        code_words = [word for word in self.code_words if word not in named]
        return replace(self, code_words=code_words, **given)

    def add_seen(self, other: "Spelling") -> None:
        """Add what the columns showed in another file of the same table."""
        self.date_orders_seen.update(other.date_orders_seen)
        self.short_years_seen.update(other.short_years_seen)
        self.codes_seen.update(other.codes_seen)
        for name, typed in other.forms_seen.items():
            self.forms_seen[name] = sorted({*self.forms_seen.get(name, ()), *typed})

    def code_in(self, name: str) -> str | None:
        """The word, such as NA, that is a category in this column but missing elsewhere."""
        word = self.codes_seen.get(name)
        return word if word in self.code_words else None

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
        """Trimmed, with one Unicode form of each value, and null where missing."""
        text = self.as_written()
        if is_ascii(text):  # several times faster
            text = pc.ascii_trim_whitespace(text)
            lowered = pc.ascii_lower(text)
        else:
            typed = pa.array(self.spelling.forms_seen.get(self.name, []), pa.string())
            text = spelled_as(composed(pc.utf8_trim_whitespace(text)), typed)
            lowered = pc.utf8_lower(text)
        is_missing = pc.is_in(lowered, pa.array(self.spelling.missing_marks))
        if code := self.spelling.code_in(self.name):
            is_missing = pc.and_(is_missing, pc.not_equal(text, code))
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
