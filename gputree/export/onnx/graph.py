"""Building an ONNX graph as expressions, with names that never collide."""

from collections.abc import Iterable, Sequence
from functools import partial, reduce
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

ML_DOMAIN = "ai.onnx.ml"
OPSETS = {"": 18, ML_DOMAIN: 5}

Shape = Sequence[int | str | None]


class Graph:
    """Values are passed by name. An array or number given in place of one becomes a constant."""

    def __init__(self, outer: "Graph | None" = None) -> None:
        self.proto = onnx.GraphProto(name="body" if outer else "gputree")
        self._taken: set[str] = outer._taken if outer else set()
        self._numbers: count[int] = outer._numbers if outer else count()

    def claim(self, name: str) -> str:
        """`name`, with underscores added while it is taken."""
        while not name or name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def fresh(self, stem: str) -> str:
        return self.claim(f"{stem}_{next(self._numbers)}")

    def input(self, name: str, dtype: DTypeLike, shape: Shape, doc: str = "") -> str:
        """`name` must come from `claim` or `fresh`, as must an output's."""
        self.proto.input.append(_described(name, dtype, shape, doc))
        return name

    def output(self, value: str, name: str, dtype: DTypeLike, shape: Shape) -> None:
        self.proto.node.append(helper.make_node("Identity", [value], [name]))
        self.proto.output.append(_described(name, dtype, shape, ""))

    def constant(self, value: ArrayLike) -> str:
        name = self.fresh("constant")
        self.proto.initializer.append(tensor(value, name))
        return name

    def op(self, op_type: str, *inputs: ArrayLike, **attributes: Any) -> str:
        return self.op_with_results(1, op_type, *inputs, **attributes)[0]

    def op_with_results(
        self, n_results: int, op_type: str, *inputs: ArrayLike, **attributes: Any
    ) -> list[str]:
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        results = [self.fresh(op_type) for _ in range(n_results)]
        self.proto.node.append(helper.make_node(op_type, names, results, **attributes))
        return results

    def sum_in_order(self, terms: Iterable[str]) -> str:
        """One addition after another, so that the sum rounds as it does in `predict`."""
        return reduce(partial(self.op, "Add"), terms)

    def cast(self, value: str, dtype: DTypeLike) -> str:
        return self.op("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def filled(self, shape: str, value: float) -> str:
        return self.op("ConstantOfShape", shape, value=tensor([value]))

    def look_up(self, key: str, keys: np.ndarray, values: np.ndarray, default: int) -> str:
        """The int64 in `values` at the place of each key in `keys`."""
        return self.op(
            "LabelEncoder",
            key,
            domain=ML_DOMAIN,
            keys_tensor=tensor(keys),
            values_tensor=tensor(values.astype(np.int64)),
            default_tensor=tensor([default]),
        )


def tensor(value: ArrayLike, name: str | None = None) -> onnx.TensorProto:
    return numpy_helper.from_array(np.asarray(value), name)


def _described(name: str, dtype: DTypeLike, shape: Shape, doc: str) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, shape, doc)
