"""What a tree's nodes know of their training targets."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property, wraps
from typing import Any, ClassVar, Self

import numpy as np

from gputree.tree.decision import output_columns, predicted_classes


def derived[Owner](compute: Callable[[Owner], np.ndarray]) -> cached_property[np.ndarray]:
    """A cached array. It is read-only, since an edit would not reach what it was derived from."""

    @wraps(compute)
    def read_only(self: Owner) -> np.ndarray:
        array = compute(self)
        array.flags.writeable = False
        return array

    return cached_property(read_only)


@dataclass(eq=False, repr=False)
class Arrays:
    """A dataclass of arrays. Derived arrays are cached, but never compared or pickled."""

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            np.array_equal(value, getattr(other, name))
            if isinstance(value, np.ndarray) or isinstance(getattr(other, name), np.ndarray)
            else value == getattr(other, name)
            for name, value in self.__getstate__().items()
        )

    @property
    def nbytes(self) -> int:
        return sum(getattr(value, "nbytes", 0) for value in self.__getstate__().values())


class PerNode(Arrays):
    """The first axis of every array is the node, except in those that all nodes share."""

    _shared: ClassVar[tuple[str, ...]] = ()

    def take(self, nodes: np.ndarray) -> Self:
        state = (item for item in self.__getstate__().items() if item[0] not in self._shared)
        return replace(self, **{k: v[nodes] for k, v in state if isinstance(v, np.ndarray)})


@dataclass(eq=False, repr=False)
class ClassWeights(PerNode):
    by_class: np.ndarray  # (nodes, classes of all outputs): row counts, or sums of weights
    n_classes: tuple[int, ...]  # per output
    criterion: str  # "gini" or "entropy"
    clipped: np.ndarray | None = None  # under monotonic constraints: the second class's share
    costs: np.ndarray | None = None  # true class by predicted class; only for a single output

    _shared: ClassVar = ("costs",)

    @property
    def outputs(self) -> list[slice]:
        """Each output's columns of `by_class` and `value`."""
        return output_columns(self.n_classes)

    @derived
    def weight(self) -> np.ndarray:
        return self.by_class[:, self.outputs[0]].sum(axis=1, dtype=np.float64)

    @derived
    def value(self) -> np.ndarray:
        """The probabilities that each node predicts."""
        if self.clipped is not None:
            return np.column_stack([1 - self.clipped, self.clipped])
        return self.by_class / self.weight[:, None]

    def value_of(self, nodes: np.ndarray) -> np.ndarray:
        """`value[nodes]`, without caching `value`: a forest cannot afford that for every tree."""
        if self.clipped is not None or self.by_class.dtype.kind == "f":
            return self.take(nodes).value
        counts = self.by_class.take(nodes, axis=0).astype(np.float64)
        counts /= (counts[:, self.outputs[0]] @ np.ones(self.n_classes[0]))[:, None]
        return counts

    @derived
    def predicted(self) -> np.ndarray:
        """The number of the class that each node predicts, shaped (nodes, outputs)."""
        return predicted_classes(self.value, self.n_classes, self.costs)

    @property
    def predicted_share(self) -> np.ndarray:
        """The probability of each class in `predicted`."""
        first_columns = [columns.start for columns in self.outputs]
        return np.take_along_axis(self.value, self.predicted + first_columns, axis=1)

    @derived
    def log_value(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.value)

    @derived
    def impurity(self) -> np.ndarray:
        shares = self.by_class / self.weight[:, None]
        if self.criterion == "gini":
            terms = shares * (1 - shares)
        else:
            terms = 0.0 - shares * np.log2(np.where(shares > 0, shares, 1))
        return terms.sum(axis=1) / len(self.n_classes)


@dataclass(eq=False, repr=False)
class TargetMoments(PerNode):
    weight: np.ndarray
    value: np.ndarray  # (nodes, outputs): the mean, or for absolute_error the median
    impurity: np.ndarray  # as scikit-learn defines it, averaged over the outputs
    criterion: str  # "squared_error", "poisson" or "absolute_error"

    def value_of(self, nodes: np.ndarray) -> np.ndarray:
        return self.value.take(nodes, axis=0)
