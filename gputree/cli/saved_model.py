"""Loads a model, with what `train` noted in it about the target and the file's spelling."""

import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import gputree
from gputree.cli.errors import CommandError
from gputree.cli.reading.column import Spelling
from gputree.cli.reading.table_file import TableFile, open_table
from gputree.export.fitted import column_names, is_forest


def load_model(path: Path, tree: int | None = None) -> Any:
    """The whole model, or this tree of a forest."""
    if not path.is_file():
        raise CommandError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")
    model = gputree.load(path)
    if tree is None:
        return model
    if not is_forest(model):
        raise CommandError(f"--tree is for forests, but {path} holds a single tree")
    if tree >= len(model):
        raise CommandError(f"the trees of {path} are numbered from 0 to {len(model) - 1}")
    return model[tree]


def load_predictor(path: Path) -> Any:
    model = load_model(path)
    if model.n_outputs_ > 1:
        raise CommandError(
            f"{path} predicts {model.n_outputs_} targets at once; use it from Python (gputree.load)"
        )
    # The training machine's settings say nothing about this one.
    return model.set_params(n_jobs=None, verbose=0)


def notes_of(model: Any) -> dict[str, Any]:
    """What `train` noted; a model saved from Python may have nothing."""
    return getattr(model, "notes_", None) or {}


def feature_columns(model: Any) -> dict[str, Any]:
    """The schema's columns by name. Unlabelled ones are named by their position."""
    return dict(zip(column_names(model.schema_, None), model.schema_.columns, strict=True))


@contextmanager
def open_table_for(model: Any, options: Namespace) -> Iterator[TableFile]:
    trained = Spelling(**notes_of(model).get("spelling", {}))
    # Were a new mark to replace those of training, a code such as -999 would pass for a value.
    missing = [*trained.missing, *(options.missing or [])]
    spelling = replace(trained.overridden_by(options), missing=missing)
    with open_table(options.file, spelling, options.sheet) as table:
        for note in table.notes:
            warnings.warn(note, stacklevel=1)
        yield table
