"""`gputree export`: write a saved tree in the format that the output's name ends in."""

import io
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import gputree
from gputree.cli.commands.export_rows import read_rows
from gputree.cli.csv_output import csv_table
from gputree.cli.errors import CommandError
from gputree.cli.output_file import check_output, protect_resumable, readers_of, replacing
from gputree.cli.saved_model import class_named, load_model, load_predictor, pick_tree
from gputree.cli.scratch import scratch_folder
from gputree.estimators.base import BaseModel
from gputree.export.fitted import is_boosted, is_ensemble


def run(options: Namespace) -> None:
    output, suffix = options.output, options.output.suffix.lower()
    if suffix not in _FORMATS:
        raise CommandError(f"{output} names no format; it must end in {', '.join(_FORMATS)}")
    given = {name: value for name in _OPTIONS if (value := getattr(options, name)) is not None}
    for name in sorted(given.keys() - _FORMATS[suffix].options):
        suffixes = ", ".join(each for each in _FORMATS if name in _FORMATS[each].options)
        raise CommandError(f"{_flag(name)} is for {suffixes}, not {suffix}")
    _check_combination(options, suffix)
    sources = [options.model, *filter(None, [given.pop("file", None)])]
    check_output(output, *sources)
    protect_resumable(output)
    whole = (load_predictor if options.file else load_model)(options.model)
    model = pick_tree(whole, options)
    takes_ensembles = suffix in (".sql", ".onnx", ".model") or "fit" in given
    if is_ensemble(model) and not takes_ensembles:
        raise CommandError(
            f"{suffix} holds one tree, but {options.model} is a {model._noun}; "
            "pick a tree with --tree N, or export them all as .sql or .onnx"
        )
    if "target_class" in given:
        given["target_class"] = class_named(model, options.target_class, "--target-class")
    if options.file:
        given |= read_rows(whole, options)
        if model is not whole and is_boosted(whole) and "y" in given:
            _leave_out_targets(given)
    content = _FORMATS[suffix].render(model, **given)
    with replacing(output, readers_of(*sources)) as path:
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def _flag(name: str) -> str:
    return "--data" if name == "file" else f"--{name.replace('_', '-')}"


def _check_combination(options: Namespace, suffix: str) -> None:
    given = {name for name, value in vars(options).items() if value is not None}
    for name in sorted(given & _NEED_DATA) if "file" not in given else ():
        raise CommandError(f"{_flag(name)} needs a table; pass --data FILE")
    for view in given & {"gains", "fit"}:
        for name in sorted(given & {"row", "max_depth"}):
            raise CommandError(f"{_flag(name)} is for a picture of the tree, not for --{view}")
    if "target_class" in given and not given & {"nodes", "gains"}:
        raise CommandError("--target-class needs --nodes or --gains")
    if suffix == ".csv" and "file" in given and "nodes" not in given:
        raise CommandError("--data needs --nodes, as the rules alone do not depend on a table")


def _leave_out_targets(given: dict[str, Any]) -> None:
    """A boosted model's tree was fitted to gradients, so a table's targets say nothing of it."""
    if "row" not in given and "fit" not in given:
        raise CommandError(
            "a tree of a boosted model predicts steps rather than the target, so it cannot report "
            "on --data"
        )
    del given["y"]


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


def _table(model: BaseModel, nodes: bool = False, **options: Any) -> bytes:
    return csv_table((gputree.export_nodes if nodes else gputree.export_rules)(model, **options))


def _picture(
    kind: str,
    model: BaseModel,
    gains: str | None = None,
    fit: list[str] | None = None,
    **options: Any,
) -> bytes:
    from gputree.export.plots import tree_figure
    from gputree.export.plots.canvas import without_pyplot

    figure: Any
    with without_pyplot():
        if gains:
            figure = gputree.plot_gains(model, measure=gains, **options).figure
        elif fit is not None:
            figure = gputree.plot_fit(model, features=fit or None, **options).figure
        else:
            figure = tree_figure(model, **options)
    figure.savefig(buffer := io.BytesIO(), format=kind)
    return buffer.getvalue()


_NEED_DATA = {
    *("row", "fit", "target"),
    *("sheet", "missing", "decimal_comma", "date_order", "earliest_year"),
}
_PICTURE_OPTIONS = ("max_depth", "gains", "fit", "target_class", "file", "row")
# Lambdas, so that only the chosen format's packages are imported.
_FORMATS = {
    ".html": _Format(lambda model: gputree.export_html(model)),
    ".svg": _Format(partial(_picture, "svg"), _PICTURE_OPTIONS),
    ".png": _Format(partial(_picture, "png"), _PICTURE_OPTIONS),
    ".dot": _Format(lambda model, **given: gputree.export_graphviz(model, **given), ("max_depth",)),
    ".sql": _Format(_sql, ("dialect", "probability_of", "leaf")),
    ".onnx": _Format(lambda model: gputree.export_onnx(model).SerializeToString()),
    ".csv": _Format(_table, ("exact_thresholds", "nodes", "target_class", "file")),
    ".model": _Format(_predicting_model),
}
_OPTIONS = {name for each in _FORMATS.values() for name in each.options}
