"""A model's predictions in every cell of one or two feature axes."""

import copy
from collections.abc import Callable, Sequence

import numpy as np

from gputree.cells import HostTable
from gputree.export.fitted import FittedModel, is_ensemble, refuse_init_estimator
from gputree.export.plots.feature_axis import FeatureAxis
from gputree.schema import Schema

_BLOCK_CELLS = 1 << 22  # a wide table is dense only this much at a time


class Surface:
    """The features that have no axis are held at their typical value in the encoded `table`."""

    def __init__(
        self, model: FittedModel, table: HostTable, axes: dict[int, FeatureAxis], output: int
    ) -> None:
        refuse_init_estimator(model, "this plot")  # it would not understand the encoded cells
        self.axes: Sequence[FeatureAxis] = list(axes.values())
        self._features, self._output = list(axes), output
        self._block_rows = max(_BLOCK_CELLS // table.shape[1], 1)
        sample = np.random.default_rng(0).permutation(table.shape[0])[: self._block_rows]
        self._typical = _typical_row(dense(table[sample]), model.schema_)
        # The cells are encoded already, so they go to a copy of the model that takes plain numbers.
        self._model = _with_schema(model, Schema.of_numbers(table.shape[1]))

    def predictions(self) -> np.ndarray:
        """Shaped as `numpy.meshgrid` shapes the cells."""
        shape = [len(axis.codes) for axis in reversed(self.axes)]
        blocks = self._in_blocks(self._model.predict)
        own = [block.reshape(len(block), -1)[:, self._output] for block in blocks]
        return np.concatenate(own).reshape(shape)

    def probabilities(self) -> np.ndarray:
        """Shaped (cells, classes)."""
        blocks = self._in_blocks(self._model.predict_proba)
        return np.vstack([b[self._output] if isinstance(b, list) else b for b in blocks])

    def _in_blocks[Result](self, predict: Callable[[np.ndarray], Result]) -> list[Result]:
        grids = np.meshgrid(*(axis.codes for axis in self.axes))
        cells = np.column_stack([grid.ravel() for grid in grids])
        rows, results = np.tile(self._typical, (min(self._block_rows, len(cells)), 1)), []
        for start in range(0, len(cells), len(rows)):
            block = cells[start : start + len(rows)]
            rows[: len(block), self._features] = block
            results.append(predict(rows[: len(block)]))
        return results


def _with_schema(model: FittedModel, schema: Schema) -> FittedModel:
    other = copy.copy(model)
    other.schema_ = schema
    if is_ensemble(other):
        for_each = np.frompyfunc(lambda each: _with_schema(each, schema), 1, 1)
        other.estimators_ = for_each(other.estimators_)
    return other


def dense(table: HostTable) -> np.ndarray:
    return np.asarray(table if isinstance(table, np.ndarray) else table.toarray(), np.float64)


def _typical_row(rows: np.ndarray, schema: Schema) -> np.ndarray:
    """Each column's lower median, or its commonest category; NaN if it has no value."""
    middle = (np.count_nonzero(~np.isnan(rows), axis=0) - 1) // 2
    typical = np.sort(rows, axis=0)[middle, np.arange(rows.shape[1])]  # NaN sorts last
    for at in np.flatnonzero(schema.n_levels * ~np.isnan(typical)):
        codes, counts = np.unique(rows[~np.isnan(rows[:, at]), at], return_counts=True)
        typical[at] = codes[counts.argmax()]
    return typical
