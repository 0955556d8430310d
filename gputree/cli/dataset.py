"""Picks the target and the features from a table, and notes all that it leaves out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gputree.cli.column_names import find_columns, list_names
from gputree.cli.errors import CommandError
from gputree.cli.features import make_features
from gputree.cli.table_file import TableFile
from gputree.cli.target import Target, find_lookalike_labels, make_target
from gputree.cli.wording import count


@dataclass(frozen=True)
class Dataset:
    features: dict[str, np.ndarray]  # only the rows that have a target
    target: Target
    notes: list[str]

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        X = np.empty((len(rows), len(self.features)), order="F")
        for position, values in enumerate(self.features.values()):
            X[:, position] = values[rows]
        return X


def load_dataset(
    table: TableFile, target_name: str, ignore: Sequence[str], task: str | None
) -> Dataset:
    target_column, candidates = _choose_columns(table, target_name, ignore)
    cells = table.read(numbers=[*candidates, target_column], texts=[target_column])
    if len(cells.texts[target_column]) == 0:
        raise CommandError(f"{table.path} has a header but no rows")
    target = make_target(table, cells, target_column, task)

    notes = []
    if table.lines_above_header:
        notes.append(f"Skipped {count(table.lines_above_header, 'line')} above the header.")
    if n_dropped := len(target.has_value) - len(target.values):
        marks = ", ".join(["empty", *table.spelling.missing_words])
        notes.append(f"Dropped {count(n_dropped, 'row')} with no target ({marks}).")
    if lookalikes := find_lookalike_labels(target):
        notes.append(f"Kept labels that look alike as separate classes: {list_names(lookalikes)}.")
    named = [column for column in candidates if table.names[column]]
    # Such a column is usually a saved row index, which gives away the target of a sorted table.
    notes += [
        f"Left out column {column + 1}, which has no name."
        for column in candidates
        if not table.names[column] and not np.isnan(cells.numbers[column].filled(0)).all()
    ]

    rows = target.has_value if n_dropped else slice(None)
    features = {
        table.names[column]: values[rows]
        for column, values in make_features(table, cells, named).items()
    }
    if n_missing := sum(int(np.isnan(values).sum()) for values in features.values()):
        with_gaps = [name for name, values in features.items() if np.isnan(values).any()]
        notes.append(f"Kept {count(n_missing, 'missing value')}, in {list_names(with_gaps)}.")
    return Dataset(features, target, notes)


def _choose_columns(
    table: TableFile, target_name: str, ignore: Sequence[str]
) -> tuple[int, list[int]]:
    targets = find_columns(target_name, table.names, table.path)
    if len(targets) > 1:
        raise CommandError(f"{table.path} has {len(targets)} columns named {target_name!r}")
    ignored = {column for name in ignore for column in find_columns(name, table.names, table.path)}
    if targets[0] in ignored:
        raise CommandError(f"{target_name!r} is the target, so it cannot be in --ignore")

    candidates = sorted(set(range(len(table.names))) - ignored - set(targets))
    uses = Counter(table.names[column] for column in candidates if table.names[column])
    if not uses:
        raise CommandError(f"{table.path} has no column left to predict {target_name!r} from")
    [(name, n_uses)] = uses.most_common(1)
    if n_uses > 1:
        raise CommandError(f"{table.path} has {n_uses} columns named {name!r}; rename them")
    return targets[0], candidates
