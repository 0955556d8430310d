"""Feeds a file of any length to a Hoeffding tree, testing each row before it is learned."""

import warnings
from argparse import Namespace
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np
import pyarrow as pa

from gputree.cli.algorithms import check_target
from gputree.cli.reading.dataset import Dataset, chosen_kinds, find_columns, type_features
from gputree.cli.reading.new_rows import LabelledRows, RowReader, reader_for, with_plain_dates
from gputree.cli.reading.sampling import sample_columns
from gputree.cli.reading.table_file import TableFile
from gputree.cli.reading.target import make_target
from gputree.cli.saved_model import feature_columns
from gputree.cli.score import mean_cost, total_costs
from gputree.cli.wording import list_names
from gputree.estimators.base import BaseModel
from gputree.export.fitted import training_rows
from gputree.export.wording import count

# A block is a tenth of the rows so far, so the tree that is tested is never far behind.
_BLOCK_SHARE, _FEWEST_BLOCK_ROWS, _MOST_BLOCK_ROWS = 10, 50, 20_000
_RECENT_BLOCKS = 5
_FEWEST_CHANGES_JUDGED = 20


def survey_table(
    table: TableFile, options: Namespace, task: str | None
) -> tuple[Dataset, RowReader]:
    """Infer the columns' kinds from a sample of the whole file, whose first rows may be unusual.

    Returns the sample's dataset, and a reader for the second pass.
    """
    target_at, _, candidates = find_columns(table, options)
    target_kind = chosen_kinds(table, options).get(table.names[target_at])
    samples = sample_columns(table, [*candidates, target_at])
    target = make_target(samples.pop(target_at), task, target_kind)
    check_target(options.algorithm, target.name, target.task)
    sample = type_features(table, options, samples, target)
    readers = {
        name: reader_for(None if name in sample.blank else kind, name in sample.chosen)
        for name, kind in sample.kinds.items()
    }
    return sample, RowReader(table, readers, target.name, np.unique(target.values))


def learn_stream(model: BaseModel, reader: RowReader, classes: Sequence[object] = ()) -> list[str]:
    """Score each block of rows and then learn it. Returns the report's lines on the result."""
    is_fitted = hasattr(model, "tree_")
    total, recent = np.zeros(6), deque[np.ndarray](maxlen=_RECENT_BLOCKS)
    runs = _ClassRuns()
    for block in _blocks(reader.batches(), training_rows(model) if is_fitted else 0):
        if is_fitted:
            recent.append(np.sum([_scores(model, rows) for rows in block], axis=0))
            total += recent[-1]
        for X, y in block:
            model.partial_fit(X, y, classes)
            runs.add(y)
        is_fitted = True
    if not runs.n_rows:
        raise reader.no_target_error()
    if runs.are_long():
        warnings.warn(
            f"{reader.table.source} has its classes in long runs, as if sorted; a Hoeffding tree "
            "then learns badly and its score misleads, so shuffle the rows if you can",
            stacklevel=1,
        )
    return list(_findings(model, total, sum(recent, np.zeros_like(total))))


def _scores(model: BaseModel, rows: LabelledRows) -> np.ndarray:
    """The number of rows, how many the tree and the baseline each get right, and `total_costs`."""
    commonest, predicted = model.classes_[model._baseline().value.argmax()], model.predict(rows.X)
    counts = len(rows.y), np.sum(predicted == rows.y), np.sum(rows.y == commonest)
    return np.append(counts, total_costs(model, rows.y, predicted))


def _findings(model: BaseModel, total: np.ndarray, recent: np.ndarray) -> Iterator[str]:
    if not total[0]:
        yield f"No score: that needs more than {_FEWEST_BLOCK_ROWS} rows."
    else:
        yield (
            f"On {count(int(total[0]), 'row')}, each predicted before it was learned: "
            f"{_accuracy(total)}, predicting the commonest class so far){mean_cost(total[3:])}."
        )
        if recent[0] < total[0]:
            score = f"{_accuracy(recent)}){mean_cost(recent[3:])}"
            yield f"On the last {int(recent[0]):,} of them: {score}."
    if model.get_n_leaves() == 1:
        yield "No split is certain yet; that can take thousands of rows. CART needs far fewer."
    columns = feature_columns(model).items()
    full = [
        name for name, own in columns if len(getattr(own, "levels", ())) >= model.max_categories
    ]
    if full:
        yield (
            f"Kept only the first {model.max_categories:,} categories of {list_names(full)} "
            "(--max-categories)."
        )


def _accuracy(counts: np.ndarray) -> str:
    n_rows, by_tree, by_baseline = counts[:3]
    return f"accuracy {by_tree / n_rows:.1%} (baseline {by_baseline / n_rows:.1%}"


def _blocks(batches: Iterable[LabelledRows], n_learned: int) -> Iterator[list[LabelledRows]]:
    """Regroup batches into blocks.

    A block's size depends only on the number of rows so far, so every file format gives the same
    score.
    """
    pieces: list[LabelledRows] = []
    n_held = 0
    for X, y in batches:
        while len(y):
            size = min(max(n_learned // _BLOCK_SHARE, _FEWEST_BLOCK_ROWS), _MOST_BLOCK_ROWS)
            end = min(size - n_held, len(y))
            pieces.append(LabelledRows(X[:end], y[:end]))
            X, y, n_held = X[end:], y[end:], n_held + end
            if n_held == size:
                yield _joined(pieces)
                pieces, n_held, n_learned = [], 0, n_learned + size
    if pieces:
        yield _joined(pieces)


def _joined(pieces: list[LabelledRows]) -> list[LabelledRows]:
    """Concatenate the pieces, except where a column has huge integers in one and floats next."""
    groups = [list(own) for _, own in groupby(pieces, lambda piece: piece.X.schema)]
    return [
        LabelledRows(
            with_plain_dates(pa.concat_tables(piece.X for piece in own)),
            np.concatenate([piece.y for piece in own]),
        )
        for own in groups
    ]


class _ClassRuns:
    """Compares how often the class changes from row to row with how often it would by chance."""

    def __init__(self) -> None:
        self.n_rows, self._n_changes = 0, 0
        self._sizes: dict[object, int] = {}

    def add(self, y: np.ndarray) -> None:
        self.n_rows += len(y)
        self._n_changes += int(np.count_nonzero(y[1:] != y[:-1]))
        for each in pa.array(y).value_counts().to_pylist():
            self._sizes[each["values"]] = self._sizes.get(each["values"], 0) + each["counts"]

    def are_long(self) -> bool:
        expected = self.n_rows - sum(size**2 for size in self._sizes.values()) / self.n_rows
        return expected >= _FEWEST_CHANGES_JUDGED and self._n_changes < expected / 10
