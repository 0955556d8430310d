"""`gputree export`: write a saved tree in the format that the output's name ends in."""

import io
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import gputree
from gputree.cli.csv_output import csv_table
from gputree.cli.errors import CommandError
from gputree.cli.output_file import check_output, protect_resumable, readers_of, replacing
from gputree.cli.saved_model import class_named, load_model, pick_tree
from gputree.cli.scratch import scratch_folder
from gputree.estimators.base import BaseModel
from gputree.export.fitted import is_ensemble


def run(options: Namespace) -> None:
    output, suffix = options.output, options.output.suffix.lower()
    if suffix not in _FORMATS:
        raise CommandError(f"{output} names no format; it must end in {', '.join(_FORMATS)}")
    given = {name: value for name in _OPTIONS if (value := getattr(options, name)) is not None}
    for name in sorted(given.keys() - _FORMATS[suffix].options):
        suffixes = ", ".join(each for each in _FORMATS if name in _FORMATS[each].options)
        raise CommandError(f"--{name.replace('_', '-')} is for {suffixes}, not {suffix}")
    check_output(output, options.model)
    protect_resumable(output)
    model = pick_tree(load_model(options.model), options)
    if is_ensemble(model) and suffix not in (".sql", ".onnx", ".model"):
        raise CommandError(
            f"{suffix} holds one tree, but {options.model} is a {model._noun}; "
            "pick a tree with --tree N, or export them all as .sql or .onnx"
        )
    content = _FORMATS[suffix].render(model, **given)
    with replacing(output, readers_of(options.model)) as path:
        path.write_bytes(content.encode() if isinstance(content, str) else content)


class _Format(NamedTuple):
    render: Callable[..., str | bytes]
    options: tuple[str, ...] = ()


def _predicting_model(model: BaseModel) -> bytes:
    with scratch_folder() as folder:
        model.save(folder / "model", resumable=False)
        return (folder / "model").read_bytes()


def _sql(model: BaseModel, probability_of: str | None = None, **options: Any) -> str:
    if options.get("leaf") and is_ensemble(model):
        raise CommandError(
            f"--leaf is for one tree, but this is a {model._noun}; pick a tree with --tree N"
        )
    if probability_of is not None:
        options["probability_of"] = class_named(model, probability_of, "--probability-of")
    return gputree.export_sql(model, **options) + "\n"


def _picture(kind: str, model: BaseModel, **options: Any) -> bytes:
    from gputree.export.plots import tree_figure

    buffer = io.BytesIO()
    tree_figure(model, **options).savefig(buffer, format=kind)
    return buffer.getvalue()


# Lambdas, so that only the chosen format's packages are imported.
_FORMATS = {
    ".html": _Format(lambda model: gputree.export_html(model)),
    ".svg": _Format(partial(_picture, "svg"), ("max_depth",)),
    ".png": _Format(partial(_picture, "png"), ("max_depth",)),
    ".dot": _Format(lambda model, **given: gputree.export_graphviz(model, **given), ("max_depth",)),
    ".sql": _Format(_sql, ("dialect", "probability_of", "leaf")),
    ".onnx": _Format(lambda model: gputree.export_onnx(model).SerializeToString()),
    ".csv": _Format(
        lambda model, **given: csv_table(gputree.export_rules(model, **given)),
        ("exact_thresholds",),
    ),
    ".model": _Format(_predicting_model),
}
_OPTIONS = {name for each in _FORMATS.values() for name in each.options}
