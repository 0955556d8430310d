"""Picks the target and the features from a table, and notes all that it leaves out."""

from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gputree.cli.errors import CommandError
from gputree.cli.reading.categories import learn_spelling
from gputree.cli.reading.column import Column
from gputree.cli.reading.dates import as_dates_if_all_midnight
from gputree.cli.reading.kinds import (
    Kind,
    infer_kind,
    looks_like_identifiers,
    looks_like_row_numbers,
    read_as,
)
from gputree.cli.reading.missing_report import MissingReport
from gputree.cli.reading.row_ids import read_ids
from gputree.cli.reading.table_file import TableFile
from gputree.cli.reading.target import Target, make_target
from gputree.cli.wording import list_names
from gputree.export.wording import count
from gputree.schema.lookalikes import plain_form

_CHOOSABLE_KINDS: tuple[Kind, ...] = ("category", "number", "date")
_MANY_CATEGORIES = 250
AS_CATEGORY = " (if the column holds categories, name it after --as-category)"


_UPDATABLE = ("incremental", "hoeffding")
# They do not correct for the gain that many categories get by chance.
_FAVOUR_MANY_CATEGORIES = ("id3", "c45")


@dataclass(frozen=True)
class Dataset:
    features: pa.Table  # only the rows that have a target
    kinds: dict[str, Kind]
    target: Target
    notes: list[str]
    ids: np.ndarray | None = None
    chosen: dict[str, Kind] = field(default_factory=dict)  # the kinds that the user gave
    # Columns with no values yet, kept for later updates.
    blank: list[str] = field(default_factory=list)
    missing_report: MissingReport = field(default_factory=MissingReport)


def load_dataset(table: TableFile, options: Namespace, task: str | None) -> Dataset:
    target_at, id_at, candidates = find_columns(table, options)
    chosen = chosen_kinds(table, options)
    columns = table.read([*candidates, target_at, *([] if id_at is None else [id_at])])
    target = make_target(columns.pop(target_at), task, chosen.get(table.names[target_at]))
    ids = None if id_at is None else read_ids(columns.pop(id_at), target.has_value)

    n_dropped = len(target.has_value) - len(target.values)
    rows = target.has_value if n_dropped else None
    typed = type_features(table, options, columns, target, rows)
    features = pa.table(typed.features)
    notes = [*typed.notes, *dropped_note(n_dropped)]
    filled = {name: kind for name, kind in typed.kinds.items() if name not in typed.blank}
    typed.missing_report.update(target.missing_report)
    notes += [*_remarks(features, filled, target, options.algorithm), *typed.missing_report.notes()]
    return replace(typed, features=features, notes=notes, ids=ids)


def find_columns(table: TableFile, options: Namespace) -> tuple[int, int | None, list[int]]:
    """The positions of the target, the id and the columns that may be features."""
    target_at = table.header.find(options.target)
    id_at = None if options.id is None else table.header.find(options.id)
    ignored = {at for name in options.ignore for at in table.header.find_all(name)}
    if target_at in ignored:
        raise CommandError(f"{table.names[target_at]!r} is the target, so it cannot be in --ignore")
    if target_at == id_at:
        raise CommandError(f"{table.names[target_at]!r} is the target, so it cannot be the --id")
    candidates = sorted(set(range(len(table.names))) - ignored - {target_at, id_at})
    for name in filter(None, (table.names[at] for at in candidates)):
        table.header.find(name)  # refuses a repeated name
    return target_at, id_at, candidates


def chosen_kinds(table: TableFile, options: Namespace) -> dict[str, Kind]:
    chosen: dict[str, Kind] = {}
    for kind in _CHOOSABLE_KINDS:
        for name in getattr(options, f"as_{kind}"):
            if (other := chosen.setdefault(table.names[table.header.find(name)], kind)) != kind:
                raise CommandError(f"{name!r} is in both --as-{other} and --as-{kind}")
    return chosen


def type_features(
    table: TableFile,
    options: Namespace,
    columns: dict[int, Column],
    target: Target,
    rows: np.ndarray | None = None,
) -> Dataset:
    """Read each column as its kind, and leave out those that cannot be features.

    `columns` is emptied on the way, to free its memory. Sampled columns may differ in length, so
    the result's `features` is a dictionary rather than a table.
    """
    chosen, keeps_blank = chosen_kinds(table, options), options.algorithm in _UPDATABLE
    # An unnamed column is usually a saved row index, which gives away a sorted table's target.
    notes = table.notes + [
        f"Left out column {at + 1}, which has no name."
        for at, column in columns.items()
        if not column.name and column.text.null_count < len(column.cells)
    ]
    named = [at for at, column in columns.items() if column.name]
    missing_report = MissingReport()

    def read(at: int) -> tuple[Kind, pa.ChunkedArray]:
        kind, values = read_feature(column := columns.pop(at), chosen)
        missing_report.add(column, values)
        return kind, values

    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        typed = list(threads.map(read, named))

    features, kinds, blank = {}, dict[str, Kind](), []
    for name in (table.names[at] for at in named):
        kind, values = typed.pop(0)
        values = values if rows is None else values.filter(rows)
        is_blank = values.null_count == len(values)
        if is_blank and not keeps_blank:
            notes.append(f"Left out {name!r}, which has no values.")
        elif is_blank and name not in chosen:
            features[name], kinds[name] = no_values(len(values)), "category"
            blank.append(name)
        elif kind == "category" and name not in chosen and looks_like_identifiers(values):
            notes.append(
                f"Left out {name!r}, whose values mostly differ, as identifiers do "
                "(--as-category keeps it)."
            )
        elif kind == "number" and name not in chosen and looks_like_row_numbers(name, values):
            notes.append(f"Left out {name!r}, which numbers the rows (--as-number keeps it).")
        else:
            features[name], kinds[name] = values, kind
    if len(blank) == len(kinds):
        problem = f"{table.source} has no column left to predict {target.name!r} from."
        raise CommandError(" ".join([problem, *notes]))
    return Dataset(features, kinds, target, notes, None, chosen, blank, missing_report)


def read_feature(column: Column, chosen: dict[str, Kind]) -> tuple[Kind, pa.ChunkedArray]:
    kind = chosen.get(column.name) or infer_kind(column)
    if kind == "category":
        column = learn_spelling(column)
    values = read_as(kind, column, "" if column.name in chosen else AS_CATEGORY)
    return kind, as_dates_if_all_midnight(values) if kind == "date" else values


def no_values(n_rows: int) -> pa.ChunkedArray:
    """An all-missing column. A model leaves its type open, for later rows to decide."""
    return pa.chunked_array([pa.nulls(n_rows, pa.string())])


def dropped_note(n_dropped: int) -> list[str]:
    return [f"Dropped {count(n_dropped, 'row')} with no target."] if n_dropped else []


def gaps_note(n_missing: Mapping[str, int]) -> list[str]:
    names, total = [name for name in n_missing if n_missing[name]], sum(n_missing.values())
    return [f"Kept {count(total, 'missing value')}, in {list_names(names)}."] if names else []


def _remarks(
    features: pa.Table, kinds: dict[str, Kind], target: Target, algorithm: str
) -> Iterator[str]:
    yield from gaps_note({name: features[name].null_count for name in kinds})
    texts = {name: pc.unique(features[name]) for name in kinds if kinds[name] == "category"}
    for name, distinct in texts.items():
        n_categories = len(distinct) - distinct.null_count
        if n_categories > _MANY_CATEGORIES and algorithm in _FAVOUR_MANY_CATEGORIES:
            yield (
                f"Kept {name!r} with its {n_categories:,} categories, which fit noise easily; "
                "the tree may score better with the column in --ignore."
            )
    if target.values.dtype == np.object_:
        texts[target.name] = pc.unique(target.values)
    for name, distinct in texts.items():
        if pair := _find_lookalikes(distinct.drop_null().to_pylist()):
            yield f"Kept values of {name!r} apart although they look alike: {list_names(pair)}."


def _find_lookalikes(labels: Iterable[str]) -> tuple[str, str] | None:
    """Two labels that differ only in such things as case or accents: likely a typo."""
    first_spellings: dict[str, str] = {}
    for label in labels:
        plain = plain_form(label)
        if first_spellings.setdefault(plain, label) != label:
            return first_spellings[plain], label
    return None
