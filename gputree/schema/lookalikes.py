"""Texts that differ, but that a person would take for one value."""

import re
import unicodedata

_ACCENTS = re.compile("[\u0300-\u036f]")
_WHOLE_NUMBER = re.compile(r"^0*(\d+?)(\.0+)?$")


def plain_form(text: str) -> str:
    """The text without case, accents, extra spaces or a final full stop; 007.0 becomes 7."""
    text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold()
    return _WHOLE_NUMBER.sub(r"\1", " ".join(text.split()).rstrip("."))
