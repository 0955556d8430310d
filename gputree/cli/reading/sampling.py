"""Draws cells from all over a file, in memory that does not depend on the file's length."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from gputree.cli.errors import CommandError
from gputree.cli.reading.column import Column
from gputree.cli.reading.table_file import TableFile

SAMPLED_CELLS = 5000


def sample_columns(table: TableFile, columns: Sequence[int]) -> dict[int, Column]:
    """Only cells with a value are drawn, so a column that is nearly blank still shows its kind."""
    samples = {at: _Sample() for at in columns}
    rng, batch = np.random.default_rng(0), None
    for batch in table.batches(columns):
        keys = rng.random(len(batch[columns[0]].cells))
        for at, sample in samples.items():
            sample.offer(batch[at], keys)
    if batch is None:
        raise CommandError(f"{table.source} has a header but no rows")
    return {at: sample.column(batch[at]) for at, sample in samples.items()}


class _Sample:
    """The cells with the lowest random keys, in the file's order."""

    def __init__(self) -> None:
        self._keys, self._rows, self._limit = np.empty(0), np.empty(0, np.intp), 1.0
        self._cells: list[pa.Array] = []

    def offer(self, column: Column, keys: np.ndarray) -> None:
        rows = np.flatnonzero(keys < self._limit)
        cells = column.cells.take(rows).combine_chunks()
        if pa.types.is_dictionary(cells.type):  # or each batch's whole dictionary would stay
            cells = cells.cast(cells.type.value_type)
        has_value = replace(column, cells=pa.chunked_array([cells])).text.is_valid().to_numpy()
        rows = rows[has_value]
        self._cells = [pa.concat_arrays([*self._cells, cells.filter(has_value)])]
        self._keys = np.append(self._keys, keys[rows])
        self._rows = np.append(self._rows, column.rows_above + rows)
        if len(self._keys) > SAMPLED_CELLS:
            self._limit = np.partition(self._keys, SAMPLED_CELLS)[SAMPLED_CELLS]
            is_kept = self._keys < self._limit
            self._cells = [self._cells[0].filter(is_kept)]
            self._keys, self._rows = self._keys[is_kept], self._rows[is_kept]

    def column(self, like: Column) -> Column:
        cells = pa.chunked_array(self._cells)
        if pa.types.is_dictionary(like.cells.type):
            cells = cells.dictionary_encode()
        return replace(like, cells=cells, rows=self._rows)
