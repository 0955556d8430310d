"""Picks the target and the features from a table, and notes all that it leaves out."""

import unicodedata
from argparse import Namespace
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gputree.cli.errors import CommandError
from gputree.cli.reading.column import Column
from gputree.cli.reading.dates import without_idle_times
from gputree.cli.reading.kinds import Kind, infer_kind, looks_like_identifiers, read_as
from gputree.cli.reading.table_file import TableFile
from gputree.cli.target import Target, make_target
from gputree.cli.wording import list_names
from gputree.export.wording import count

_CHOOSABLE_KINDS: tuple[Kind, ...] = ("category", "number", "date")
_MANY_CATEGORIES = 250
_AS_CATEGORY = " (if the column holds categories, name it after --as-category)"


@dataclass(frozen=True)
class Dataset:
    features: pa.Table  # only the rows that have a target
    kinds: dict[str, Kind]
    target: Target
    notes: list[str]


def load_dataset(table: TableFile, options: Namespace, task: str | None) -> Dataset:
    target_at = table.header.find(options.target)
    candidates = _candidates(table, target_at, options.ignore)
    chosen = _chosen_kinds(table, options)
    columns = table.read([*candidates, target_at])
    target = make_target(columns.pop(target_at), task, chosen.get(target_at))

    # Such a column is usually a saved row index, which gives away the target of a sorted table.
    notes = table.notes + [
        f"Left out column {at + 1}, which has no name."
        for at in candidates
        if not table.names[at] and columns[at].text.null_count < len(target.has_value)
    ]
    named = [at for at in candidates if table.names[at]]
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        typed = list(threads.map(lambda at: _read(columns.pop(at), chosen.get(at)), named))
    kinds = {table.names[at]: kind for at, (kind, _) in zip(named, typed, strict=True)}
    features = pa.table([values for _, values in typed], names=list(kinds))
    if n_dropped := len(target.has_value) - len(target.values):
        features = features.filter(target.has_value)
        marks = ", ".join(["empty", *table.spelling.missing])
        notes.append(f"Dropped {count(n_dropped, 'row')} with no target ({marks}).")

    useless = dict(_useless_columns(features, kinds, {table.names[at] for at in chosen}))
    notes += [f"Left out {name!r}, {reason}." for name, reason in useless.items()]
    features = features.drop_columns(list(useless))
    kinds = {name: kinds[name] for name in features.column_names}
    if not kinds:
        problem = f"{table.source} has no column left to predict {target.name!r} from."
        raise CommandError(" ".join([problem, *notes]))
    return Dataset(features, kinds, target, [*notes, *_remarks(features, kinds, target)])


def _candidates(table: TableFile, target_at: int, ignore: list[str]) -> list[int]:
    ignored = {at for name in ignore for at in table.header.find_all(name)}
    if target_at in ignored:
        raise CommandError(f"{table.names[target_at]!r} is the target, so it cannot be in --ignore")
    candidates = sorted(set(range(len(table.names))) - ignored - {target_at})
    for name in filter(None, (table.names[at] for at in candidates)):
        table.header.find(name)  # refuses a repeated name
    return candidates


def _chosen_kinds(table: TableFile, options: Namespace) -> dict[int, Kind]:
    chosen: dict[int, Kind] = {}
    for kind in _CHOOSABLE_KINDS:
        for name in getattr(options, f"as_{kind}"):
            if (other := chosen.setdefault(table.header.find(name), kind)) != kind:
                raise CommandError(f"{name!r} is in both --as-{other} and --as-{kind}")
    return chosen


def _read(column: Column, chosen_kind: Kind | None) -> tuple[Kind, pa.ChunkedArray]:
    kind = chosen_kind or infer_kind(column)
    values = read_as(kind, column, "" if chosen_kind else _AS_CATEGORY)
    return kind, without_idle_times(values) if kind == "date" else values


def _useless_columns(
    features: pa.Table, kinds: dict[str, Kind], chosen: set[str]
) -> Iterator[tuple[str, str]]:
    for name, values in zip(kinds, features.columns, strict=True):
        if values.null_count == len(values):
            yield name, "which has no values"
        elif kinds[name] == "category" and name not in chosen and looks_like_identifiers(values):
            yield name, "whose values mostly differ, as identifiers do (--as-category keeps it)"


def _remarks(features: pa.Table, kinds: dict[str, Kind], target: Target) -> Iterator[str]:
    gaps = {name: features[name].null_count for name in kinds if features[name].null_count}
    if gaps:
        yield f"Kept {count(sum(gaps.values()), 'missing value')}, in {list_names(list(gaps))}."
    texts = {name: pc.unique(features[name]) for name in kinds if kinds[name] == "category"}
    for name, distinct in texts.items():
        if (n_categories := len(distinct) - distinct.null_count) > _MANY_CATEGORIES:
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
    """Two labels that differ only in case, Unicode form or a final full stop: likely a typo."""
    first_spellings: dict[str, str] = {}
    for label in labels:
        plain = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
        if first_spellings.setdefault(plain, label) != label:
            return first_spellings[plain], label
    return None
