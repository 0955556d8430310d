"""Matches the column names that the user types with those in a file."""

import difflib
import re
from collections.abc import Sequence
from pathlib import Path

from gputree.cli.errors import CommandError

_MAX_NAMES_LISTED = 12


def find_columns(typed: str, names: Sequence[str], path: Path) -> list[int]:
    """Positions of the columns so named; failing that, so named but for case and spacing."""
    for spell in (str.strip, _loosely):
        found = [i for i, name in enumerate(names) if name and spell(name) == spell(typed)]
        if found:
            return found
    by_loose_name = {_loosely(name): name for name in names if name}
    close = difflib.get_close_matches(_loosely(typed), by_loose_name, n=1)
    hint = (
        f"did you mean {by_loose_name[close[0]]!r}?"
        if close
        else f"its header has {list_names([name for name in names if name])}"
    )
    raise CommandError(f"{path} has no column {typed!r}; {hint}")


def list_names(names: Sequence[str]) -> str:
    listed = ", ".join(map(repr, names[:_MAX_NAMES_LISTED]))
    unlisted = len(names) - _MAX_NAMES_LISTED
    return f"{listed} and {unlisted} more" if unlisted > 0 else listed


def _loosely(name: str) -> str:
    return re.sub(r"[\s_]+", " ", name).strip().casefold()
