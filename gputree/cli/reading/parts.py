"""`gputree train --scheduler`: Parquet files that only the workers of a Dask cluster read."""

import glob
from argparse import Namespace
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet

import gputree
from gputree.cli.algorithms import ALGORITHMS
from gputree.cli.errors import CommandError
from gputree.cli.output_file import check_output
from gputree.cli.reading.column import Spelling
from gputree.cli.reading.dataset import Dataset, dropped_note, load_dataset
from gputree.cli.reading.dates import as_dates_if_all_midnight
from gputree.cli.reading.kinds import Kind, read_as
from gputree.cli.reading.missing_report import MissingReport
from gputree.cli.reading.table_file import open_table
from gputree.cli.reading.target import Target, make_target
from gputree.distributed import WorkerLostError, cluster
from gputree.distributed.team import Team
from gputree.export.wording import count

if TYPE_CHECKING:
    import dask.dataframe as dd
    import pandas as pd
    from distributed import Client


class Survey(NamedTuple):
    """What would be inferred from one file, if it were the whole table."""

    path: Path
    kinds: dict[str, Kind | None]  # None for a column with values that is left out
    target: Target
    spelling: Spelling
    missing_report: MissingReport


@dataclass(frozen=True)
class DistributedFeatures:
    """Takes the place of `Dataset.features` when the rows are in files that the workers read."""

    client: "Client"
    paths: list[Path]
    has_target: list[np.ndarray]
    kinds: dict[str, Kind]
    spelling: Spelling

    def filter(self, mask: np.ndarray) -> "dd.DataFrame":
        """The chosen rows, as a Dask data frame. `mask` has an entry per row with a target."""
        import dask
        import dask.dataframe as dd

        ends = np.cumsum([own.sum() for own in self.has_target])
        kept = [own.copy() for own in self.has_target]
        for own, chosen in zip(kept, np.split(mask, ends[:-1]), strict=True):
            own[own.copy()] = chosen
        parts = [
            dask.delayed(_read_features)(path, self.kinds, self.spelling, own)
            for path, own in zip(self.paths, self.client.scatter(kept, hash=False), strict=True)
        ]
        return dd.from_delayed(parts, dict.fromkeys(self.kinds, float), verify_meta=False)


@contextmanager
def open_parts(options: Namespace, spelling: Spelling, task: str | None) -> Iterator[Dataset]:
    """Survey the files on the cluster, which stays Dask's current one until the block ends."""
    supported = [name for name in ALGORITHMS if _fits_on_shards(name)]
    if options.algorithm not in supported:
        raise CommandError(f"--scheduler is for --algorithm {' or '.join(supported)}")
    paths = _find_files(options.file)
    if options.output:
        check_output(options.output, *paths)
    from distributed import Client, KilledWorker

    is_local = options.scheduler == "local"
    with cluster.local_processes() if is_local else Client(options.scheduler) as client:
        if not client.nthreads():
            raise CommandError(f"the scheduler {options.scheduler} has no workers")
        try:
            yield _load(Team(client), paths, options, spelling, task)
        except WorkerLostError as error:
            raise CommandError(str(error)) from None
        except (CancelledError, KilledWorker) as error:
            raise CommandError(f"a Dask worker was lost: {error}") from None


def _fits_on_shards(algorithm: str) -> bool:
    classes = ALGORITHMS[algorithm].estimators.values()
    return all(getattr(gputree, name)._fits_on_shards for name in classes)


def _find_files(given: Path) -> list[Path]:
    pattern = glob.escape(str(given)) if given.exists() else str(given)
    if given.is_dir():
        pattern += "/*.parquet"
    paths = [Path(name).absolute() for name in sorted(glob.glob(pattern, recursive=True))]
    if not paths:
        raise CommandError(f"no file matches {pattern}")
    return paths


def _load(
    team: Team, paths: list[Path], options: Namespace, spelling: Spelling, task: str | None
) -> Dataset:
    def each(read: Callable[..., Any], paths: list[Path], *arguments: Any) -> list[Any]:
        futures = [team.client.submit(read, path, *arguments, pure=False) for path in paths]
        return team.results(futures)

    surveys = list(filter(None, each(_survey, paths, options, spelling, task)))
    if not surveys:
        raise CommandError(f"no file of {options.file} has a row with a target")
    largest_first = sorted(surveys, key=lambda survey: -len(survey.target.values))
    kinds_found: dict[str, Kind | None] = {}
    for survey in reversed(largest_first):
        kinds_found |= survey.kinds
        spelling.add_seen(survey.spelling)
    [names] = each(_names, [largest_first[0].path])
    names += sorted(kinds_found.keys() - names)
    kinds = {name: kind for name in names if (kind := kinds_found.get(name))}

    # Fractions in any file make the task a regression, even if the largest file has only whole
    # numbers.
    example = next(
        (each.target for each in surveys if each.target.inferred_from == "numeric values"),
        largest_first[0].target,
    )
    paths, targets = [each.path for each in surveys], [each.target for each in surveys]
    # What one file shows of the labels' spelling holds for all, which must then be read again.
    is_respelled = example.name in spelling.codes_seen | spelling.forms_seen
    if is_respelled or any(own.task != example.task for own in targets):
        targets = each(_read_target, paths, options.target, spelling, example.task)
    if len({own.values.dtype.kind == "O" for own in targets}) > 1:
        raise CommandError(f"the target {example.name!r} is text in only some of the files")
    has_target = [own.has_value for own in targets]
    values = np.concatenate([own.values for own in targets])
    target = replace(example, has_value=np.concatenate(has_target), values=values)

    notes = [f"Read {count(len(paths), 'file')} on {count(len(team), 'worker')}."]
    notes += dropped_note(len(target.has_value) - len(values))
    notes += [
        f"Left out {name!r}, which has no values or holds identifiers "
        "(--as-category or --as-number keeps those)."
        for name in names
        if name and name not in (*kinds, target.name, *options.ignore)
    ]
    missing_report = MissingReport()
    for survey in surveys:
        missing_report.update(survey.missing_report)
    missing_report.settle(spelling)
    notes += missing_report.notes()
    return Dataset(
        DistributedFeatures(team.client, paths, has_target, kinds, spelling), kinds, target, notes
    )


def _names(path: Path) -> list[str]:
    with open_table(path, Spelling()) as table:
        return table.names


def _survey(path: Path, options: Namespace, spelling: Spelling, task: str | None) -> Survey | None:
    try:
        if not pyarrow.parquet.read_metadata(path).num_rows:
            return None
    except (OSError, pa.ArrowInvalid) as error:
        raise CommandError(f"a worker cannot read {path} as Parquet: {error}") from None
    with open_table(path, spelling, options.sheet) as table:
        target_at = table.header.find(options.target)
        if (column := table.read([target_at])[target_at]).cells.null_count == len(column.cells):
            return None
        dataset = load_dataset(table, options, task)
        ignored = {at for name in options.ignore for at in table.header.find_all(name)}
        others = [
            at
            for at, name in enumerate(table.names)
            if name and name not in dataset.kinds and at not in (target_at, *ignored)
        ]
        columns = table.read(others).values() if others else ()
        left_out = {each.name: None for each in columns if len(each.text.drop_null())}
    return Survey(path, dataset.kinds | left_out, dataset.target, spelling, dataset.missing_report)


def _read_target(path: Path, name: str, spelling: Spelling, task: str) -> Target:
    with open_table(path, spelling) as table:
        at = table.header.find(name)
        return make_target(table.read([at])[at], task, None)


def _read_features(
    path: Path, kinds: dict[str, Kind], spelling: Spelling, kept: np.ndarray
) -> "pd.DataFrame":
    import pandas as pd

    with open_table(path, spelling) as table:
        places = [table.header.find(name) for name in kinds]
        columns = table.read(places)
    typed = {}
    for (name, kind), at in zip(kinds.items(), places, strict=True):
        values = read_as(kind, columns.pop(at))
        typed[name] = as_dates_if_all_midnight(values) if kind == "date" else values
    return pa.table(typed).filter(kept).to_pandas(types_mapper=pd.ArrowDtype)
