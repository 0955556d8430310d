"""Phrases shared by the commands' reports."""

from collections.abc import Sequence

_MAX_NAMES_LISTED = 12
_MAX_QUOTED_LENGTH = 40


def list_names(names: Sequence[object]) -> str:
    listed = ", ".join(map(repr, names[:_MAX_NAMES_LISTED]))
    unlisted = len(names) - _MAX_NAMES_LISTED
    return f"{listed} and {unlisted:,} more" if unlisted > 0 else listed


def quote_cell(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= _MAX_QUOTED_LENGTH else f"{text[:_MAX_QUOTED_LENGTH]}...")
