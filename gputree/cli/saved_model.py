"""Loads a model, with what `train` noted in it about the target and the file's spelling."""

import datetime as dt
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow as pa

import gputree
from gputree.cli.errors import CommandError
from gputree.cli.notes import drop_unusable_notes
from gputree.cli.reading.column import Spelling
from gputree.cli.reading.dates import short_years_notes
from gputree.cli.reading.table_file import TableFile, open_table
from gputree.cli.wording import list_names
from gputree.estimators.base import BaseModel
from gputree.export.fitted import column_names, is_ensemble
from gputree.schema import Column

_CELL_TYPES = (np.generic, str, bytes, int, float, Decimal, dt.date, dt.time, dt.timedelta)


def require_file(path: Path) -> None:
    if not path.is_file():
        raise CommandError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")


def load_model(path: Path) -> BaseModel:
    require_file(path)
    model = gputree.load(path)
    drop_unusable_notes(model, path)
    return model


def pick_tree(model: BaseModel, options: Namespace) -> BaseModel:
    """The tree of an ensemble that --tree names, or else the whole model."""
    path, tree = options.model, options.tree
    if tree is None:
        return model
    if not is_ensemble(model):
        raise CommandError(
            f"--tree is for forests and boosted models, but {path} holds a single tree"
        )
    members = model._tree_estimators()
    if tree >= len(members):
        raise CommandError(f"the trees of {path} are numbered from 0 to {len(members) - 1}")
    return cast(BaseModel, members[tree])


def load_predictor(path: Path) -> BaseModel:
    model = load_model(path)
    if model.n_outputs_ > 1:
        raise CommandError(
            f"{path} predicts {model.n_outputs_} targets at once; use it from Python (gputree.load)"
        )
    classes = getattr(model, "classes_", ())
    if not all(isinstance(label, _CELL_TYPES) for label in classes):  # such as pandas' intervals
        model.classes_ = np.array([str(label) for label in classes], object)
    # The training machine's settings say nothing about this one.
    return set_supported_parameters(model, n_jobs=None, verbose=0)


def set_supported_parameters(model: BaseModel, **parameters: object) -> BaseModel:
    """Sets those of the parameters that this kind of model has."""
    return model.set_params(**{key: parameters[key] for key in parameters if hasattr(model, key)})


def notes_of(model: BaseModel) -> dict[str, Any]:
    """What `train` noted; a model saved from Python may have nothing."""
    return getattr(model, "notes_", None) or {}


def target_of(model: BaseModel, options: Namespace) -> str:
    if (target := options.target or notes_of(model).get("target")) is None:
        raise CommandError(f"{options.model} does not name its target; pass --target COLUMN")
    return target


def holds_rows(model: BaseModel) -> bool:
    return hasattr(model, "ids_")


def can_update(model: BaseModel) -> bool:
    return model._can_resume()


def is_blank(column: Column) -> bool:
    """Whether a column of the schema has had no value, and so has no type yet."""
    return column.expects is None


def feature_columns(model: BaseModel) -> dict[str, Column]:
    """The schema's columns by name. Unlabelled ones are named by their position."""
    return dict(zip(column_names(model.schema_, None), model.schema_.columns, strict=True))


@contextmanager
def open_table_for(model: BaseModel, options: Namespace) -> Iterator[TableFile]:
    trained = Spelling.from_record(notes_of(model).get("spelling"))
    # --missing adds to the marks of training. If it replaced them, a code such as -999 would be
    # read as a value.
    missing = [*trained.missing, *(options.missing or [])]
    spelling = replace(trained.overridden_by(options), missing=missing)
    reported = set(spelling.short_years_seen)
    with open_table(options.file, spelling, options.sheet) as table:
        for note in table.notes:
            warnings.warn(note, stacklevel=1)
        yield table
    for note in short_years_notes(spelling.short_years_seen.keys() - reported):
        warnings.warn(note, stacklevel=1)


def class_named(model: BaseModel, text: str, option: str) -> object:
    """The class that `predict` writes as this text, or that Python prints so."""
    if not hasattr(model, "classes_") or model.n_outputs_ > 1:
        raise CommandError(f"{option} is for a model that predicts the class of one target")
    written = [str(label) for label in model.classes_]
    with suppress(pa.ArrowException):  # classes that a table cannot hold, such as intervals
        written = pa.array(model.classes_).cast(pa.string()).to_pylist()
    for label, word in zip(model.classes_, written, strict=True):
        if text in (word, str(label)):
            return label
    raise CommandError(f"{option} names {text!r}, but the classes are {list_names(written)}")
