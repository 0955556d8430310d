"""Several small sums side by side in one int64, so that one pass adds them all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gputree.engine.problem import Criterion


class Packing(NamedTuple):
    """Running sums may wrap round and spill; a difference of two that fits comes out right."""

    n_fields: int
    field_type: np.dtype

    @classmethod
    def of(cls, criterion: Criterion, n_fields: int, most: int) -> "Packing":
        """For sums up to `most`."""
        if criterion.needs_grid:
            return cls(n_fields, np.dtype(np.int64))
        return cls(n_fields, np.dtype(np.uint16 if most < 1 << 16 and n_fields > 2 else np.int32))

    @property
    def _per_word(self) -> int:
        return 8 // self.field_type.itemsize

    def packed(self, amounts: Sequence[np.ndarray]) -> np.ndarray:
        words = np.zeros((-(-self.n_fields // self._per_word), len(amounts[0])), np.int64)
        for field, amount in zip(self.fields(words), amounts, strict=True):
            field[:] = amount
        return words

    def fields(self, words: np.ndarray) -> list[np.ndarray]:
        """Views, each with the shape of one word's array."""
        parts, step = words.view(self.field_type), self._per_word
        return [parts[at // step, ..., at % step :: step] for at in range(self.n_fields)]
