"""The table that `gputree export --data` reports on, as the arguments of an export."""

import warnings
from argparse import Namespace
from typing import Any

import pyarrow as pa

from gputree.cli.errors import CommandError
from gputree.cli.reading.model_input import FeatureReader, LevelReader
from gputree.cli.reading.numbers import read_numbers
from gputree.cli.reading.table_file import TableFile
from gputree.cli.saved_model import open_table_for, target_of
from gputree.estimators.base import BaseModel
from gputree.export.wording import count


def read_rows(model: BaseModel, options: Namespace) -> dict[str, Any]:
    """`X` and `y`, without the rows that have no target, and the `row` that --row names."""
    read_targets = LevelReader(model.classes_) if hasattr(model, "classes_") else read_numbers
    features, targets = [], []
    with open_table_for(model, options) as table:
        for X, columns in FeatureReader(model, table).batches(_target(model, table, options)):
            features.append(X)
            targets += [chunk for column in columns for chunk in read_targets(column).chunks]
    if not sum(map(len, features)):
        raise CommandError(f"{table.source} has no rows")
    # A column of whole numbers may have fractions in a later batch.
    X, found = pa.concat_tables(features, promote_options="permissive"), {}
    if options.row is not None:
        if options.row > len(X):
            raise CommandError(
                f"--row is {options.row}, but {table.source} has {count(len(X), 'row')}"
            )
        found["row"] = X.slice(options.row - 1, 1)
    if not targets:
        return found
    parts = (pa.table({"y": chunk}) for chunk in targets)
    y = pa.concat_tables(parts, promote_options="permissive")["y"]
    if y.null_count == len(y):
        if found:
            return found
        raise CommandError(
            f"{table.source} has no row with a value of {target_of(model, options)!r}"
        )
    if y.null_count:
        warnings.warn(f"left out {count(y.null_count, 'row')} with no target", stacklevel=1)
    return found | {"X": X.filter(y.is_valid()), "y": y.drop_null().to_numpy()}


def _target(model: BaseModel, table: TableFile, options: Namespace) -> list[int]:
    """The target's position, or none where a row's path is all that must be drawn."""
    try:
        return [table.header.find(target_of(model, options))]
    except CommandError:
        if options.row is None or options.target:
            raise
        return []
