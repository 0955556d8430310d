"""Reading the `costs` parameter as a matrix of true class by predicted class."""

import math
import reprlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from gputree.training import inputs
from gputree.tree.decision import MAX_COST, regrets
from gputree.type_names import CostsLike

COSTS_CONSTRAINT = {"costs": ["array-like", Mapping, None]}

_FORMS = "{true: {predicted: cost}}, {(true, predicted): cost} or {true: cost}"
_ANY_OTHER = object()  # as the predicted class: every one but the true class


def cost_matrix(costs: CostsLike, classes: np.ndarray, advice: str = "") -> np.ndarray | None:
    """Read-only, in the order of `classes`. `advice` follows an error about a class they lack."""
    if costs is None:
        return None
    if isinstance(costs := plain_costs(costs), dict):
        matrix = _from_mapping(costs, classes, advice)
    else:
        matrix = _from_matrix(costs, classes, advice)
    if len(classes) > 1 and not regrets(matrix).any():
        raise ValueError(
            "costs makes every prediction cost the same, whatever the true class. Its rows are "
            "the true classes, and its columns the predicted ones."
        )
    matrix.flags.writeable = False
    return matrix


def plain_costs(costs: Any) -> Any:
    """Any mapping as a dict. So too a pandas frame or series, whose labels say what it means."""
    if hasattr(costs, "loc") and hasattr(costs, "to_dict"):
        if not all(labels.is_unique for labels in costs.axes):
            raise ValueError("costs has the same label twice in its index or its columns.")
        costs = costs.to_dict("index") if costs.ndim == 2 else costs.to_dict()
    if isinstance(costs, Mapping):
        return {key: plain_costs(value) for key, value in costs.items()}
    return costs


def classes_named(costs: CostsLike, classes: np.ndarray) -> np.ndarray:
    """Those of the classes that `costs` cannot do without."""
    if not isinstance(costs := plain_costs(costs), dict):
        return classes
    places = _places(classes)
    named = {label for *pair, _ in _entries(costs) for label in pair}
    return classes[sorted({places[label] for label in named if label in places})]


def _from_matrix(costs: Any, classes: np.ndarray, advice: str) -> np.ndarray:
    cells, n_classes = np.array(inputs.on_host(costs), object), len(classes)
    if cells.shape != (n_classes, n_classes):
        raise ValueError(
            f"costs must have a row and a column for each of the classes {_listed(classes)}, so "
            f"the shape {(n_classes, n_classes)}, but it has the shape {cells.shape}."
            + advice
            * (cells.ndim == 2 and len(cells) > n_classes)
        )
    return np.array([_checked(cell) for cell in cells.flat]).reshape(cells.shape)


def _from_mapping(costs: dict[Any, Any], classes: np.ndarray, advice: str) -> np.ndarray:
    """A mistake that is not listed costs 1, and a right answer 0."""
    places, matrix = _places(classes), 1 - np.eye(len(classes))

    def place(label: Any) -> int:
        if label not in places:
            raise ValueError(
                f"costs names {label!r}, which is not among the classes {_listed(classes)}.{advice}"
            )
        return places[label]

    # A pair's own cost comes last, to replace one for all the mistakes on its true class.
    for true, predicted, cost in sorted(_entries(costs), key=lambda e: e[1] is not _ANY_OTHER):
        row = place(true)
        columns = np.arange(len(classes)) != row if predicted is _ANY_OTHER else place(predicted)
        matrix[row, columns] = _checked(cost)
    return matrix


def _entries(costs: dict[Any, Any]) -> Iterator[tuple[Any, Any, Any]]:
    """Each true class, predicted class and cost."""
    for key, value in costs.items():
        if isinstance(key, tuple):
            if len(key) != 2:
                raise ValueError(f"costs has the key {key!r}, but a mapping must be {_FORMS}.")
            yield key[0], key[1], value
        elif isinstance(value, dict):
            yield from ((key, predicted, cost) for predicted, cost in value.items())
        else:
            yield key, _ANY_OTHER, value


def _places(classes: np.ndarray) -> dict[Any, int]:
    """A time may be given as NumPy's or as Python's, whose hashes can differ."""
    forms = [classes]
    if classes.dtype.kind in "mM":
        in_microseconds = classes.astype(f"{classes.dtype.kind}8[us]")
        forms += [own.tolist() for own in (classes, in_microseconds) if (own == classes).all()]
    return {label: at for labels in forms for at, label in enumerate(labels)}


def _checked(cost: Any) -> float:
    number = math.nan
    if isinstance(cost, Real | Decimal | np.bool_):
        with suppress(OverflowError):
            number = float(cost)
    if not abs(number) <= MAX_COST:
        raise ValueError(
            f"costs holds {reprlib.repr(cost)}, but each cost must be a finite number, at most "
            f"{MAX_COST:g} in size."
        )
    return number


def _listed(classes: np.ndarray) -> str:
    return reprlib.repr(
        classes.astype(str).tolist() if classes.dtype.kind in "mM" else classes.tolist()
    )
