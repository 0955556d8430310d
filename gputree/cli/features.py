"""Turns the feature columns into numbers, or says why one cannot be used."""

import shlex
from collections.abc import Sequence

import numpy as np

from gputree.cli.cell_values import describe_unreadable, looks_numeric, refuse_infinity
from gputree.cli.column_names import list_names
from gputree.cli.errors import CommandError
from gputree.cli.table_file import Cells, TableFile

_BOOLEANS = {"false": 0.0, "true": 1.0, "": np.nan}


def make_features(table: TableFile, cells: Cells, columns: Sequence[int]) -> dict[int, np.ndarray]:
    """Each column as float64, with NaN for a missing value."""
    features = {column: cells.numbers[column].data for column in columns}
    unread = [column for column in columns if np.ma.is_masked(cells.numbers[column])]
    text_names = []
    for column, texts in table.read(texts=unread).texts.items() if unread else ():
        if all(text.lower() in _BOOLEANS for text in texts):
            features[column] = np.array([_BOOLEANS[text.lower()] for text in texts])
        elif looks_numeric(texts):
            raise CommandError(describe_unreadable(table, column, cells.numbers[column], texts))
        else:
            text_names.append(table.names[column])
    if text_names:
        raise CommandError(
            f"{table.path}: text and date columns cannot be features yet: {list_names(text_names)};"
            f" leave them out with --ignore {shlex.join(text_names)}"
        )
    for column, values in features.items():
        refuse_infinity(table, column, values)
    return features
