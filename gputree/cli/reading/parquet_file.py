"""Parquet: streams the columns with their stored types."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

_PANDAS_UNNAMED_INDEX = "__index_level_"
_BUFFER_BYTES = 1 << 16  # for each column; without one, a whole row group is read at once


class ParquetFile:
    lines_above_header = 0
    ends_with_totals = False

    def __init__(self, path: Path) -> None:
        self._file = pyarrow.parquet.ParquetFile(
            pa.OSFile(str(path)), pre_buffer=False, buffer_size=_BUFFER_BYTES
        )
        self._stored_names = self._file.schema_arrow.names
        self.names = [
            "" if name.startswith(_PANDAS_UNNAMED_INDEX) else name.strip()
            for name in self._stored_names
        ]

    def batches(self, columns: Sequence[int]) -> Iterator[list[pa.Array]]:
        names = [self._stored_names[column] for column in columns]
        for batch in self._file.iter_batches(columns=list(dict.fromkeys(names))):
            yield [batch[name] for name in names]
