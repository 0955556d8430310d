"""Launching kernels/predict.cu."""

import math

import numpy as np

from gputree.backends.cuda.device import Device, DeviceArray
from gputree.backends.cuda.encode import refuse_unusable
from gputree.backends.cuda.runtime import Runtime
from gputree.backends.cuda.source import Variant
from gputree.backends.cuda.state import table_shape
from gputree.tree import Tree

PIECE_BYTES = 256 << 20  # of a host table and its results, on the device at once


def predict(
    device: Device, tree: Tree, table: np.ndarray | DeviceArray, outputs: np.ndarray | None
) -> np.ndarray | DeviceArray:
    runtime = Runtime(device, Variant(table.dtype))
    routes = _routes(runtime, tree)
    per_leaf = None if outputs is None else runtime.upload(np.ascontiguousarray(outputs))
    if isinstance(table, DeviceArray):
        return _predict_on_device(runtime, routes, table, per_leaf)

    like = np.empty(1, np.int64) if outputs is None else outputs
    result = np.empty((len(table), *like.shape[1:]), like.dtype)
    step = max(PIECE_BYTES // (table[0].nbytes + result[:1].nbytes + 8), 1)
    for row in range(0, len(table), step):
        piece = runtime.upload(table[row : row + step])
        runtime.download(
            _predict_on_device(runtime, routes, piece, per_leaf), result[row : row + step]
        )
    return result


def _routes(runtime: Runtime, tree: Tree) -> DeviceArray:
    real = runtime.types["Real"]
    key = (runtime.device, real)
    if key not in tree.routes:
        tree.routes[key] = runtime.upload(
            runtime.struct(
                "Route",
                tree.node_count,
                threshold=tree.thresholds_as(real),
                feature=np.where(tree.is_leaf, -1, 2 * tree.feature + tree.missing_child),
                first_child=tree.first_child,
            )
        )
    return tree.routes[key]


def _predict_on_device(
    runtime: Runtime, routes: DeviceArray, table: DeviceArray, per_leaf: DeviceArray | None
) -> DeviceArray:
    n_rows = table.shape[0]
    result = leaves = runtime.empty("i64", n_rows)
    first_unusable = runtime.filled(0xFF, "unsigned", 1)
    runtime.launch_threads(
        "predict", n_rows, table, table_shape(runtime, table), routes, leaves, first_unusable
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
    refuse_unusable(runtime, first_unusable, table.dtype)
    return result
