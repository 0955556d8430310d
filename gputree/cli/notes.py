"""The entries of a model's `notes_` that the commands read."""

import warnings
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from gputree.cli.reading.column import Spelling
from gputree.cli.reading.kinds import Kind
from gputree.estimators.base import BaseModel

_TYPES: dict[str, Any] = {
    "target": str,
    "id": str | None,
    "kinds": dict[str, Kind],
    "n_updates": int,
    "spelling": Spelling,
    "trial": list[str],
}


def drop_unusable_notes(model: BaseModel, path: Path) -> None:
    """Drop the notes of the wrong type. From Python, users may store anything under these names.

    A warning names each one.
    """
    notes = getattr(model, "notes_", {})
    for name, wanted in _TYPES.items():
        if name in notes and not _is_of(notes[name], wanted):
            del notes[name]
            message = f"left out the note {name!r} of {path}, which is not as 'train' writes it"
            warnings.warn(message, stacklevel=1)


def _is_of(value: Any, wanted: Any) -> bool:
    origin, parts = get_origin(wanted), get_args(wanted)
    if wanted is Spelling:
        fields = get_type_hints(Spelling)
        return isinstance(value, dict) and all(
            name in fields and _is_of(own, fields[name]) for name, own in value.items()
        )
    if origin is dict:
        return isinstance(value, dict) and all(
            _is_of(key, parts[0]) and _is_of(own, parts[1]) for key, own in value.items()
        )
    if origin is list:
        return isinstance(value, list) and all(_is_of(own, parts[0]) for own in value)
    if origin is Literal:
        return isinstance(value, str) and value in parts
    return isinstance(value, wanted)
