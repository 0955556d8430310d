"""Matches the column names that a user or a model asks for with those in a file."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from gputree.cli.errors import CommandError
from gputree.cli.wording import list_names


class ColumnNames:
    def __init__(self, names: Sequence[str], source: str) -> None:
        self._names, self._source = names, source
        self._by_loose_name: dict[str, list[int]] = defaultdict(list)
        for position, name in enumerate(names):
            if name:
                self._by_loose_name[_normalised(name)].append(position)

    def find_all(self, wanted: str) -> list[int]:
        """The columns of this name, or else those that differ only in case or spacing."""
        if alike := self._by_loose_name.get(_normalised(wanted)):
            return [at for at in alike if self._names[at] == wanted.strip()] or alike
        if all(_normalised(part) in self._by_loose_name for part in wanted.split(",")):
            raise CommandError(
                f"{self._source} has no column {wanted!r}; separate names with spaces, not commas"
            )
        close = difflib.get_close_matches(_normalised(wanted), self._by_loose_name, n=1)
        hint = (
            f"did you mean {self._names[self._by_loose_name[close[0]][0]]!r}?"
            if close
            else f"its header has {list_names([name for name in self._names if name])}"
        )
        raise CommandError(f"{self._source} has no column {wanted!r}; {hint}")

    def find(self, wanted: str) -> int:
        first, *others = self.find_all(wanted)
        if others:
            raise CommandError(
                f"{self._source} has {1 + len(others)} columns named {wanted!r}; rename them"
            )
        return first


def _normalised(name: str) -> str:
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFC", name)).strip().casefold()
