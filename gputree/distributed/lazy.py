"""Predictions for a Dask collection, as a Dask array that is computed later."""

import pickle
from collections.abc import Callable
from typing import Any

import cloudpickle
import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias

from gputree.backends.switch import on_host
from gputree.distributed.partitions import blocks_of, in_row_blocks, require_table
from gputree.schema import TableLike
from gputree.type_names import DaskCollection, Predictions

type Predict = Callable[[TableLike], Predictions]


def by_partition(X: DaskCollection, answer: Predict, example: np.ndarray) -> da.Array:
    """Apply `answer` to each partition, lazily. `example` gives its results' type and shape.

    The function is copied now, with its model, so that a later refit cannot change the result.
    """
    require_table(X)
    empty = example[:0].copy()
    loaded = dask.delayed(pickle.loads)(cloudpickle.dumps((answer, empty)))
    if not isinstance(X, da.Array):
        shape = (np.nan, *empty.shape[1:])
        answers = (dask.delayed(_answer)(block, loaded) for block in _frame_blocks(X))
        return da.concatenate([da.from_delayed(each, shape, meta=empty) for each in answers])
    return da.blockwise(
        _answer,
        "ik"[: empty.ndim],
        *(in_row_blocks(X), "ij", loaded, None),
        new_axes=dict(zip("k", empty.shape[1:], strict=False)),
        concatenate=True,
        meta=empty,
    )


def _frame_blocks(X: DaskCollection) -> list[Delayed]:
    """A frame `from_delayed` has aliases under wrong keys, which break an array's optimiser."""
    blocks, name = blocks_of(X), f"rekeyed-{X._name}"
    tasks = {
        key: Alias(key, task.target) if isinstance(task, Alias) else task
        for key, task in blocks[0].dask.items()
    }
    graph = HighLevelGraph.from_collections(name, tasks)
    return [Delayed(block.key, graph, layer=name) for block in blocks]


def _answer(partition: Any, loaded: tuple[Predict, np.ndarray]) -> np.ndarray:
    answer, empty = loaded
    return on_host(answer(partition)) if partition.shape[0] else empty
