"""Unicode has several ways to write one accented letter; these make them compare as equal."""

import unicodedata
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc


def is_ascii(text: pa.ChunkedArray | pa.Array) -> bool:
    return pc.all(pc.string_is_ascii(text), min_count=0).as_py()


def composed(text: pa.ChunkedArray | pa.Array) -> pa.ChunkedArray | pa.Array:
    """In the form NFC. Up to version 25, Arrow's `utf8_normalize` gives NFD when asked for that."""
    accented = pc.unique(text.filter(pc.invert(pc.string_is_ascii(text))))
    before = accented.to_pylist()
    after = list(map(partial(unicodedata.normalize, "NFC"), before))
    if after == before:
        return text
    return pc.coalesce(pa.array(after, text.type).take(pc.index_in(text, accented)), text)


def spelled_as(text: pa.ChunkedArray, known: pa.Array) -> pa.ChunkedArray:
    """Replace each value by the known one, if they differ only in their Unicode form."""
    if is_ascii(known):
        return text
    alike = known.take(pc.index_in(composed(text), composed(known)))
    return pc.if_else(pc.is_in(text, known), text, pc.coalesce(alike, text))
