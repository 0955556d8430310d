"""Rows as workers hold them and send them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gputree.ranges import offsets, places
from gputree.schema import Schema


class ShardRows(NamedTuple):
    """Cells, targets and weights, in the form that a `Problem` holds them."""

    table: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None

    def take(self, rows: np.ndarray | slice) -> "ShardRows":
        return ShardRows(*(None if each is None else each[rows] for each in self))  # type: ignore[arg-type]

    @classmethod
    def join(cls, parts: list["ShardRows"]) -> "ShardRows":
        columns = zip(*parts, strict=True)
        return cls(*(None if each[0] is None else np.concatenate(each) for each in columns))  # type: ignore[arg-type]


@dataclass
class EncodedPartition:
    """One partition of a Dask collection, coded by its own schema and its own classes."""

    schema: Schema
    rows: ShardRows
    classes: list[np.ndarray] | None

    def __sizeof__(self) -> int:
        return sum(each.nbytes for each in self.rows if each is not None)


def order_by_group(n_rows: list[np.ndarray]) -> np.ndarray:
    """Return the order that lists the rows of several joined parcels group by group.

    Each parcel is sorted by group already, and `n_rows` has its count of rows in every group.
    """
    count = np.array(n_rows)
    start = offsets(count.ravel()).reshape(count.shape)
    return start.T.ravel().repeat(count.T.ravel()) + places(count.T.ravel())
