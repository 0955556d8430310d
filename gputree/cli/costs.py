"""`--costs`: from the option's words to the estimator's mapping."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from gputree.cli.errors import CommandError
from gputree.cli.reading.target import Target
from gputree.cli.wording import list_names


def chosen_costs(
    entries: list[tuple[str, float]], target: Target, is_sample: bool = False
) -> dict[Any, float]:
    """Each entry names `TRUE` or `TRUE:PREDICTED`. A sample may lack a rare class."""
    if target.task != "classification":
        raise CommandError(
            f"--costs is for classes, but {target.name!r} is taken to hold amounts; pass --task "
            "classification if it does not"
        )
    classes = sorted(pa.array(target.values).unique().to_pylist())
    costs: dict[Any, float] = {}
    for text, cost in entries:
        readings = list(_readings(text, type(classes[0])))
        known = [labels for labels in readings if set(labels) <= set(classes)]
        if len(known) > 1:
            raise CommandError(f"--costs {text!r} can be read as several classes or pairs of them")
        if not known and not (is_sample and readings):
            raise unknown_class(text, target.name, classes)
        labels = (known or readings)[-1]
        key = labels if len(labels) == 2 else labels[0]
        if key in costs:
            raise CommandError(f"--costs gives {text!r} twice")
        costs[key] = cost
    return costs


def classes_in(costs: dict[Any, float] | None) -> list[Any]:
    return sorted(
        {label for key in costs or () for label in (key if type(key) is tuple else [key])}
    )


def without_lone_classes(
    held_out: np.ndarray, y: np.ndarray, costs: dict[Any, float]
) -> np.ndarray:
    """Leave a class to the training rows if the costs name it, and they would have none of it."""
    for label in classes_in(costs):
        if held_out[is_own := y == label].all():
            held_out = held_out & ~is_own
    return held_out


def unknown_class(text: object, target: str, classes: list[Any]) -> CommandError:
    return CommandError(
        f"--costs names {text!r}, but the classes of {target!r} are {list_names(classes)}; write "
        "TRUE=COST or TRUE:PREDICTED=COST"
    )


def _readings(text: str, kind: type) -> Iterator[tuple[Any, ...]]:
    """As one label, and as a pair at each colon, since a label may hold colons of its own."""
    pairs = [(text[:at], text[at + 1 :]) for at, character in enumerate(text) if character == ":"]
    for words in [(text,), *pairs]:
        with suppress(KeyError, ValueError):
            yield tuple(_label(word, kind) for word in words)


def _label(word: str, kind: type) -> Any:
    return {"true": True, "false": False}[word.lower()] if kind is bool else kind(word)
