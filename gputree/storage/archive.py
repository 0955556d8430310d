"""The container of a model file: a ZIP archive that ends in its own SHA-256."""

import hashlib
import io
import os
import zipfile
from collections.abc import Sequence

from gputree.storage.atomic import Readers, write_atomically

DOCUMENT = "gputree.json"  # the first member, so that its name marks the file as ours
_FIRST_NAME_AT = 30
_DIGEST_BYTES = 64
UNPACKED_ALLOWANCE, MAX_UNPACKED_RATIO = 64 << 20, 250
# Tried in turn until the file passes the limit above, which huge runs of zeros can exceed.
_COMPRESSIONS = ((zipfile.ZIP_DEFLATED, 6), (zipfile.ZIP_DEFLATED, 1), (zipfile.ZIP_STORED, 0))
_MOST_PACKED_TIGHTLY = 16 << 20  # level 6 takes several times as long as level 1, to save a tenth


class ModelFileError(ValueError):
    """A file cannot be loaded as a model."""


def write_archive(
    path: str | os.PathLike[str], members: dict[str, bytes], limits: Sequence[Readers] = ()
) -> None:
    is_large = sum(map(len, members.values())) > _MOST_PACKED_TIGHTLY
    for method, level in _COMPRESSIONS[is_large:]:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.comment = bytes(_DIGEST_BYTES)
            for name, content in members.items():
                # A bare ZipInfo has a fixed date, so the same model gives the same bytes.
                archive.writestr(zipfile.ZipInfo(name), content, method, level)
        body = buffer.getvalue()[:-_DIGEST_BYTES]
        if sum(map(len, members.values())) <= _unpacked_limit(body):
            break
    write_atomically(path, body + _digest(body), limits)


def read_archive(path: str | os.PathLike[str], n_members: int | None = None) -> dict[str, bytes]:
    """All members, or the first few. An error's message is worded to follow the file's name."""
    with open(os.fspath(path), "rb") as file:
        start = file.read(_FIRST_NAME_AT + len(DOCUMENT))
        if not (start.startswith(b"PK") and start[_FIRST_NAME_AT:] == DOCUMENT.encode()):
            raise ModelFileError("is not a gputree model file.")
        content = start + file.read()
    body = content[:-_DIGEST_BYTES]
    if content[-_DIGEST_BYTES:] != _digest(body):
        raise ModelFileError("was cut short or altered after it was saved: its checksum is wrong.")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        entries = archive.infolist()
        if (size := sum(entry.file_size for entry in entries)) > _unpacked_limit(body):
            raise ModelFileError(f"would unpack to {size:,} bytes, too many for a file its size.")
        if {entry.compress_type for entry in entries} - {method for method, _ in _COMPRESSIONS}:
            raise ModelFileError("uses a compression method that model files do not.")
        # Asking for the stated size is what stops a member from unpacking to more.
        return {
            entry.filename: archive.open(entry).read(entry.file_size)
            for entry in entries[:n_members]
        }


def _digest(body: bytes) -> bytes:
    return hashlib.sha256(body).hexdigest().encode()


def _unpacked_limit(body: bytes) -> int:
    return UNPACKED_ALLOWANCE + MAX_UNPACKED_RATIO * len(body)
