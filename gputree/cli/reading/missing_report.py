"""Which words a table's cells used for a missing value, and which were kept as categories."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from gputree.cli.reading.column import Column, Spelling
from gputree.cli.reading.numbers import stores_numbers
from gputree.cli.wording import list_names


@dataclass
class MissingReport:
    """Pairs of a word and a column's name: those `taken` as missing, and those `kept`."""

    taken: set[tuple[str, str]] = field(default_factory=set)
    kept: set[tuple[str, str]] = field(default_factory=set)

    def add(self, column: Column, values: pa.ChunkedArray) -> None:
        """`values` are what the cells were read as."""
        if values.null_count > column.cells.null_count:
            cells = pc.unique(column.cells.filter(values.is_null())).drop_null()
            words = set(pc.utf8_trim_whitespace(cells.cast(pa.string())).to_pylist())
            words.discard("nan" if stores_numbers(column) else "")  # a gap, not a word
            self.taken.update((word, column.name) for word in words)
        code = column.spelling.code_in(column.name)
        if code and pa.types.is_string(values.type) and pc.index(values, code).as_py() >= 0:
            self.kept.add((code, column.name))

    def update(self, other: "MissingReport") -> None:
        self.taken |= other.taken
        self.kept |= other.kept

    def settle(self, spelling: Spelling) -> None:
        """Move a word to `kept` if another file of the table showed that it is a code."""
        codes = {(word, name) for word, name in self.taken if word == spelling.code_in(name)}
        self.taken -= codes
        self.kept |= codes

    def notes(self) -> Iterator[str]:
        for word, names in _by_word(self.taken).items():
            yield f"Took {word!r} as a missing value in {list_names(names)} (see --missing)."
        for word, names in _by_word(self.kept).items():
            yield (
                f"Kept {word!r} as a category of {list_names(names)}, among codes like it "
                f"(train with --missing {word} to take it as a missing value)."
            )


def _by_word(pairs: set[tuple[str, str]]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for word, name in sorted(pairs):
        names.setdefault(word, []).append(name)
    return names
