"""`gputree predict`: one CSV row for each row of a table, a batch at a time."""

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator

import pyarrow as pa

from gputree.cli.arguments import STANDARD_STREAM
from gputree.cli.csv_output import LONG_ROWS_AT_ONCE, csv_header, csv_rows
from gputree.cli.errors import CommandError
from gputree.cli.output_file import check_output, protect_resumable, readers_of, replacing
from gputree.cli.reading.model_input import FeatureReader
from gputree.cli.reading.table_file import TableFile
from gputree.cli.report import noun_for
from gputree.cli.saved_model import load_predictor, open_table_for
from gputree.estimators.base import BaseModel
from gputree.export.explain import MAX_REASONS, explainer_for
from gputree.export.fitted import is_ensemble

_NOT_CSV = (".parquet", ".pq", ".xlsx", ".gz", ".tsv")


def run(options: Namespace) -> None:
    output = None if options.output == STANDARD_STREAM else options.output
    if output:
        check_output(output, options.model, options.file)
        protect_resumable(output)
        if output.suffix.lower() in _NOT_CSV:
            raise CommandError(f"predictions are plain CSV, so {output} would be misnamed")
    model = load_predictor(options.model)
    if options.probabilities and not hasattr(model, "classes_"):
        raise CommandError(
            f"{options.model} is a regression {noun_for(model)}, which has no probabilities"
        )
    if options.quantiles and not hasattr(model, "predict_quantiles"):
        raise CommandError(
            f"--quantiles needs a forest that predicts a number, which {options.model} is not; "
            "train one with --algorithm forest"
        )
    if options.max_reasons and not is_ensemble(model):
        raise CommandError(
            f"--max-reasons is for a forest or a boosted model, but {options.model} holds one "
            "tree; --explain gives each row's whole path"
        )
    options.explain = options.explain or bool(options.max_reasons)

    with open_table_for(model, options) as table:
        pieces = _csv_pieces(model, table, options)
        if output:
            sources = [options.file, options.model] if options.explain else [options.file]
            with replacing(output, readers_of(*sources)) as path, path.open("wb") as file:
                file.writelines(pieces)
        else:
            sys.stdout.buffer.writelines(pieces)
            sys.stdout.buffer.flush()


def _csv_pieces(model: BaseModel, table: TableFile, options: Namespace) -> Iterator[bytes]:
    reader = FeatureReader(model, table)
    kept = list(dict.fromkeys(map(table.header.find, options.keep)))
    names = [*(table.names[at] for at in kept), "prediction"]
    if options.probabilities:
        labels = pa.array(model.classes_).cast(pa.string()).to_pylist()
        names += [f"probability_{label}" for label in labels]
    names += [f"quantile_{level}" for level in options.quantiles]
    max_reasons = options.max_reasons or MAX_REASONS
    explainer = explainer_for(model, max_reasons=max_reasons) if options.explain else None
    if explainer:
        names.append("explanation")
    [(name, n_uses)] = Counter(names).most_common(1)
    if n_uses > 1:
        raise CommandError(f"cannot keep {name!r}: the output has its own column of that name")

    # The header waits for the first batch, so that a small file with an error prints nothing.
    header = csv_header(names)
    for X, kept_columns in reader.batches(kept):
        columns = [column.as_written().combine_chunks() for column in kept_columns]
        columns.append(pa.array(model.predict(X)))
        if options.probabilities:
            columns += map(pa.array, model.predict_proba(X).T)
        if options.quantiles:
            columns += map(pa.array, model.predict_quantiles(X, options.quantiles).T)
        yield header
        header = b""
        yield from _explained(columns, explainer.explain(X)) if explainer else [csv_rows(columns)]
    yield header


def _explained(columns: list[pa.Array], explanations: list[str]) -> Iterator[bytes]:
    for start in range(0, len(explanations), LONG_ROWS_AT_ONCE):
        rows = slice(start, start + LONG_ROWS_AT_ONCE)
        yield csv_rows([*(column[rows] for column in columns), pa.array(explanations[rows])])
