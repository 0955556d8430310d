"""Trees and their schema in a file. docs/model-format.md specifies it."""

import json
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple
from zipfile import BadZipFile

from gputree import __version__
from gputree.schema import CategoryColumn, NumberColumn, RankedColumn, Schema
from gputree.storage.archive import DOCUMENT, ModelFileError, read_archive, write_archive
from gputree.storage.atomic import Readers
from gputree.storage.plain_data import from_json, to_json
from gputree.storage.validation import require, validate_schema, validate_tree
from gputree.tree import CategoryRoutes, Tree
from gputree.tree.linear import LinearTree
from gputree.tree.multiway import MultiwayTree
from gputree.tree.oblique import ObliqueTree
from gputree.tree.parts import CategoryEffects, LinearModels, Significance, Terms
from gputree.tree.targets import Arrays, ClassWeights, TargetMoments

VERSION = 1

# A record's `kind` names its class, and its other entries are that class's fields. Renaming a
# field therefore changes the format; the tests' version-1 files guard against that.
_COLUMNS: dict[str, type] = {
    **dict.fromkeys(("number", "boolean"), NumberColumn),
    **dict.fromkeys(("category", "ordered"), CategoryColumn),
    **dict.fromkeys(("integer", "date", "datetime", "duration", "time"), RankedColumn),
}
_TARGETS: dict[str, type] = {"class_weights": ClassWeights, "moments": TargetMoments}
_TREES: dict[str, type] = {
    "binary": Tree,
    "multiway": MultiwayTree,
    "oblique": ObliqueTree,
    "linear": LinearTree,
}
_PARTS: dict[str, type] = {
    "categories": CategoryRoutes,
    "significance": Significance,
    "terms": Terms,
    "models": LinearModels,
    "effects": CategoryEffects,
}

# What parsing and checking raise on entries that are absent, or of the wrong type or size.
_MALFORMED = (
    *(ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError),
    *(BadZipFile, EOFError, zlib.error),
)


class Contents(NamedTuple):
    schema: Schema
    trees: list[Tree]
    estimator: dict[str, Any]  # plain data, which only the estimators interpret


def write_model_file(
    path: str | os.PathLike[str], contents: Contents, limits: Sequence[Readers] = ()
) -> None:
    schema, trees, estimator = contents
    arrays: dict[str, bytes] = {}
    document = {
        "version": VERSION,
        "written_by": f"gputree {__version__}",
        "estimator": estimator,
        "schema": {
            "names": schema.names and list(schema.names),
            "labels": schema.labels and list(schema.labels),
            "columns": [column.__getstate__() for column in schema.columns],
        },
        "trees": [_tree_record(tree) for tree in trees],
    }
    text = json.dumps(to_json(document, arrays), allow_nan=False)
    write_archive(path, {DOCUMENT: text.encode(), **arrays}, limits)


def read_model_file(path: str | os.PathLike[str]) -> Contents:
    with reading(path):
        members = read_archive(path)
        text = members.pop(DOCUMENT)
        _check_version(json.loads(text))  # first, since a newer file may hold unknown values
        document = json.loads(text, object_hook=partial(from_json, members=members))
        names, records = document["schema"]["names"], document["schema"]["columns"]
        columns = tuple(known(_COLUMNS, each["kind"], "column")(**each) for each in records)
        labels = document["schema"].get("labels")
        schema = Schema(
            columns, *(None if each is None else tuple(each) for each in (names, labels))
        )
        validate_schema(schema)
        trees = [_tree(record, schema) for record in document["trees"]]
        return Contents(schema, trees, document["estimator"])


def is_resumable(path: str | os.PathLike[str]) -> bool:
    """Whether this is a model file with the rows or histograms to go on learning from."""
    if not os.path.isfile(path):  # reading a pipe would wait, and use it up
        return False
    try:
        return "progress" in json.loads(read_archive(path, n_members=1)[DOCUMENT])["estimator"]
    except (OSError, *_MALFORMED):
        return False


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[None]:
    """Report whatever is wrong with the file's contents as a ModelFileError that names it."""
    name = os.fspath(path)
    try:
        yield
    except ModelFileError as error:
        raise ModelFileError(f"{name} {error}") from None
    except _MALFORMED as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ModelFileError(f"{name} is not a valid model: {problem}.") from error


def known[Choice](choices: dict[str, Choice], kind: str, what: str) -> Choice:
    """`choices[kind]`, or an error that suggests a newer gputree."""
    if kind not in choices:
        raise ModelFileError(
            f"has a kind of {what}, {kind!r}, that gputree {__version__} does not know. "
            "If a newer gputree saved it, upgrade."
        )
    return choices[kind]


def _check_version(document: dict[str, Any]) -> None:
    version = document["version"]
    require(type(version) is int and version >= 1, "its version is not a positive integer")
    if version > VERSION:
        raise ModelFileError(
            f"has format version {version}, from a newer gputree; gputree {__version__} reads "
            f"up to version {VERSION}. Upgrade to load it."
        )


def _record(kinds: dict[str, type], value: Arrays) -> dict[str, Any]:
    kind = next(kind for kind, class_ in kinds.items() if type(value) is class_)
    return {"kind": kind, **value.__getstate__()}


def _tree_record(tree: Tree) -> dict[str, Any]:
    record = _record(_TREES, tree)
    del record["n_features"]  # the schema says
    if record.get("effects", ...) is None:
        del record["effects"]
    targets = _record(_TARGETS, tree.targets)
    if "n_classes" in targets:
        del targets["costs"]  # the estimator has them, once for all its trees
        targets["n_classes"] = [int(count) for count in targets["n_classes"]]
    parts = {name: record[name].__getstate__() for name in _PARTS if record.get(name) is not None}
    return record | parts | {"targets": targets}


def _tree(record: dict[str, Any], schema: Schema) -> Tree:
    build, targets = known(_TREES, record.pop("kind"), "tree"), record["targets"]
    if "n_classes" in targets:
        targets["n_classes"] = tuple(targets["n_classes"])
    record["targets"] = known(_TARGETS, targets.pop("kind"), "leaf")(**targets)
    record["categories"] = dict(record["categories"])  # which every tree has
    record |= {
        name: part(**record[name]) for name, part in _PARTS.items() if record.get(name) is not None
    }
    tree = build(n_features=schema.n_features, **record)
    validate_tree(tree, schema)
    return replace(tree, targets=replace(tree.targets))  # without what the checks derived
