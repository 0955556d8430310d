"""Launching kernels/predict.cu."""

import math
from typing import Any

import numpy as np

from gputree.backends.cuda.device import Device, DeviceArray
from gputree.backends.cuda.runtime import Runtime
from gputree.backends.cuda.source import BY_CATEGORY, MISSING_RIGHT, UNSEEN_RIGHT, Variant
from gputree.backends.cuda.table import (
    DeviceTable,
    host_bytes,
    is_sparse,
    refuse_unusable,
    upload_table,
)
from gputree.ranges import slices
from gputree.tree import CategoryRoutes, Tree, thresholds_as

PIECE_BYTES = 256 << 20  # of a host table and its results, on the device at once


def predict(
    device: Device, tree: Tree, table: Any, outputs: np.ndarray | None
) -> np.ndarray | DeviceArray:
    runtime = Runtime(device, Variant(table.dtype, sparse=is_sparse(table)))
    per_leaf = None if outputs is None else runtime.upload(np.ascontiguousarray(outputs))
    if isinstance(table, DeviceArray):
        return predict_on_device(runtime, tree, upload_table(runtime, table, {}), per_leaf)

    like, n_rows = np.empty(1, np.int64) if outputs is None else outputs, table.shape[0]
    result = np.empty((n_rows, *like.shape[1:]), like.dtype)
    for rows in slices(
        n_rows, PIECE_BYTES * n_rows // (host_bytes(table) + result.nbytes + 8 * n_rows)
    ):
        piece = upload_table(runtime, table[rows], {})
        runtime.download(predict_on_device(runtime, tree, piece, per_leaf), result[rows])
    return result


def upload_categories(runtime: Runtime, routes: CategoryRoutes) -> tuple[Any, Any, int]:
    if not len(routes.keys):
        return None, None, 0
    return runtime.upload(routes.keys), runtime.upload(routes.child), len(routes.keys)


def _routes(runtime: Runtime, tree: Tree) -> tuple[Any, ...]:
    real = runtime.types["Real"]
    key = (runtime.device, real)
    if key not in tree.routes:
        test = tree.feature << 3 | tree.missing_child * MISSING_RIGHT
        test |= tree.is_categorical * np.int8(BY_CATEGORY) | tree.unseen_child * UNSEEN_RIGHT
        routes = runtime.struct(
            "Route",
            tree.node_count,
            threshold=thresholds_as(tree.threshold, real),
            test=np.where(tree.is_leaf, -1, test),
            first_child=tree.first_child,
        )
        tree.routes[key] = runtime.upload(routes), *upload_categories(runtime, tree.categories)
    return tree.routes[key]


def predict_on_device(
    runtime: Runtime, tree: Tree, table: DeviceTable, per_leaf: DeviceArray | None
) -> DeviceArray:
    n_rows = table.n_rows
    result = leaves = runtime.empty("i64", n_rows)
    first_unusable = runtime.filled(0xFF, "unsigned", 1)
    runtime.launch_threads(
        "predict", n_rows, table.cells, table.shape, *_routes(runtime, tree), leaves, first_unusable
    )
    if per_leaf is not None:
        result = runtime.empty(per_leaf.dtype, n_rows, *per_leaf.shape[1:])
        word_bytes = per_leaf.dtype.itemsize if per_leaf.dtype.itemsize in (4, 8) else 1
        row_words = math.prod(per_leaf.shape[1:]) * per_leaf.dtype.itemsize // word_bytes
        n_words, byte = n_rows * row_words, runtime.types["unsigned char"]
        runtime.launch_threads(
            "look_up",
            n_words,
            *(leaves, per_leaf.view(byte), n_words, row_words, word_bytes, result.view(byte)),
        )
    refuse_unusable(runtime, first_unusable, table)
    return result
