"""Launching the kernels that predict."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gputree.backends.cuda.device import Device, DeviceArray
from gputree.backends.cuda.runtime import Runtime, blocks_for
from gputree.backends.cuda.source import BY_CATEGORY, MISSING_RIGHT, UNSEEN_RIGHT, Variant
from gputree.backends.cuda.table import (
    DeviceTable,
    host_bytes,
    is_sparse,
    refuse_unusable,
    upload_categories,
    upload_table,
    upload_terms,
)
from gputree.forest import Forest
from gputree.linear_tree import LinearTree
from gputree.multiway_tree import MultiwayTree
from gputree.oblique_tree import ObliqueTree
from gputree.ranges import slices
from gputree.tree import Tree, thresholds_as

PIECE_BYTES = 256 << 20  # of a host table and its results, on the device at once
MAX_VISITS = 1 << 22  # on the stacks of all the threads that blend
BLEND_THREADS = 128
WALKS = {MultiwayTree: "predict_multiway", ObliqueTree: "predict_oblique"}

Prediction = Callable[[Runtime, DeviceTable], DeviceArray]


def predict(
    device: Device, prediction: Prediction, table: Any, outputs: np.ndarray | None, width: int = 1
) -> np.ndarray | DeviceArray:
    """The prediction, which takes `width` numbers a row, or its entries in `outputs`."""
    runtime = Runtime(device, Variant(table.dtype, sparse=is_sparse(table)))
    entries = None if outputs is None else runtime.upload(np.ascontiguousarray(outputs))

    def run(part: Any) -> DeviceArray:
        found = prediction(runtime, upload_table(runtime, part, {}))
        return found if entries is None else _look_up(runtime, found, entries)

    if isinstance(table, DeviceArray):
        return run(table)
    n_rows, result = table.shape[0], None
    row_bytes = 8 * width + (0 if outputs is None else outputs[:1].nbytes)
    for rows in slices(n_rows, PIECE_BYTES * n_rows // (host_bytes(table) + row_bytes * n_rows)):
        found = run(table[rows])
        if result is None:
            result = np.empty((n_rows, *found.shape[1:]), found.dtype)
        runtime.download(found, result[rows])
    assert result is not None
    return result


def _binary_routes(runtime: Runtime, tree: Tree, root: int) -> np.ndarray:
    test = tree.feature.astype(np.int32) << 3 | tree.missing_child * MISSING_RIGHT
    test |= tree.is_categorical * np.int8(BY_CATEGORY) | tree.unseen_child * UNSEEN_RIGHT
    return runtime.struct(
        "Route",
        tree.node_count,
        threshold=thresholds_as(tree.threshold, runtime.types["Real"]),
        test=np.where(tree.is_leaf, -1, test),
        first_child=tree.first_child + root,
    )


def _forks(runtime: Runtime, tree: MultiwayTree) -> np.ndarray:
    return runtime.struct(
        "Fork",
        tree.node_count,
        share=tree.share,
        threshold=thresholds_as(tree.threshold, runtime.types["Real"]),
        upper_threshold=thresholds_as(tree.upper_threshold, runtime.types["Real"]),
        feature=tree.feature,
        first_child=tree.first_child,
        n_children=tree.n_children,
        missing_child=tree.missing_child,
        by_category=tree.is_categorical,
    )


def _routes(runtime: Runtime, model: Tree | Forest) -> tuple[Any, ...]:
    """The arguments that describe the model to a kernel."""
    key = (runtime.device, runtime.types["Real"])
    if key in model.routes:
        return model.routes[key]
    found: tuple[Any, ...]
    if isinstance(model, MultiwayTree):
        found = (
            runtime.upload(_forks(runtime, model)),
            *upload_categories(runtime, model.categories),
        )
    elif isinstance(model, ObliqueTree):
        found = (
            runtime.upload(_binary_routes(runtime, model, 0)),
            *upload_categories(runtime, model.categories),
            *upload_terms(runtime, model.terms.feature, model.terms.coefficient),
            runtime.upload(model.threshold.copy()),
        )
    else:
        forest = model if isinstance(model, Forest) else Forest([model])
        routes = np.concatenate([_binary_routes(runtime, *each) for each in forest.each_tree()])
        found = (
            *(runtime.upload(routes), *upload_categories(runtime, forest.categories())),
            *(runtime.upload(forest.roots.astype(np.int32)), len(forest.trees)),
        )
    model.routes[key] = found
    return found


def _walk(
    kernel: str, model: Tree | Forest, runtime: Runtime, table: DeviceTable, *others: Any
) -> None:
    first_unusable = runtime.filled(0xFF, "unsigned", 1)
    runtime.launch_threads(
        kernel,
        table.n_rows,
        *(table.cells, table.shape, *_routes(runtime, model), *others, first_unusable),
    )
    refuse_unusable(runtime, first_unusable, table)


def leaves(tree: Tree, runtime: Runtime, table: DeviceTable) -> DeviceArray:
    found = runtime.empty("i64", table.n_rows)
    _walk(WALKS.get(type(tree), "predict"), tree, runtime, table, found)
    return found


def evaluate(tree: LinearTree, runtime: Runtime, table: DeviceTable) -> DeviceArray:
    if runtime.device not in tree.routes:
        models = tree.models
        bounded = runtime.struct(
            "LeafModel",
            tree.node_count,
            intercept=models.intercept,
            lower=models.lower,
            upper=models.upper,
        )
        tree.routes[runtime.device] = (
            *(runtime.upload(bounded), runtime.upload(tree.regressors), len(tree.regressors)),
            *(
                runtime.upload(np.ascontiguousarray(each))
                for each in (models.coefficient, models.fill)
            ),
        )
    found, values = leaves(tree, runtime, table), runtime.empty("double", table.n_rows)
    runtime.launch_threads(
        "evaluate",
        table.n_rows,
        table.cells,
        table.shape,
        found,
        *tree.routes[runtime.device],
        values,
    )
    return values


def forest_leaves(forest: Forest, runtime: Runtime, table: DeviceTable) -> DeviceArray:
    found = runtime.empty("i64", table.n_rows, len(forest.trees))
    _walk("predict", forest, runtime, table, found)
    return found


def average(forest: Forest, runtime: Runtime, table: DeviceTable) -> DeviceArray:
    if runtime.device not in forest.routes:
        forest.routes[runtime.device] = runtime.upload(forest.values())
    means = runtime.empty("double", table.n_rows, *(forest.width,) * (not forest.is_scalar))
    _walk("average", forest, runtime, table, forest.routes[runtime.device], forest.width, means)
    return means


def blend(tree: MultiwayTree, runtime: Runtime, table: DeviceTable) -> DeviceArray:
    values, depth = runtime.upload(np.ascontiguousarray(tree.targets.value)), tree.max_depth + 1
    blended = runtime.empty("double", table.n_rows, values.shape[1])
    n_blocks = blocks_for(min(table.n_rows, max(MAX_VISITS // depth, 1)), BLEND_THREADS)
    runtime.launch(
        "blend",
        n_blocks,
        *(table.cells, table.shape, *_routes(runtime, tree), leaves(tree, runtime, table)),
        *(
            values,
            values.shape[1],
            runtime.empty("Visit", depth, n_blocks * BLEND_THREADS),
            blended,
        ),
    )
    return blended


def likeliest(prediction: Prediction) -> Prediction:
    """From probabilities to the number of the first class with the highest."""

    def run(runtime: Runtime, table: DeviceTable) -> DeviceArray:
        shares, found = prediction(runtime, table), runtime.empty("i64", table.n_rows)
        runtime.launch_threads("first_maxima", table.n_rows, shares, *shares.shape, found)
        return found

    return run


def _look_up(runtime: Runtime, index: DeviceArray, entries: DeviceArray) -> DeviceArray:
    result = runtime.empty(entries.dtype, index.shape[0], *entries.shape[1:])
    word_bytes = entries.dtype.itemsize if entries.dtype.itemsize in (4, 8) else 1
    row_words = math.prod(entries.shape[1:]) * entries.dtype.itemsize // word_bytes
    n_words, byte = index.shape[0] * row_words, runtime.types["unsigned char"]
    runtime.launch_threads(
        "look_up",
        n_words,
        *(index, entries.view(byte), n_words, row_words, word_bytes, result.view(byte)),
    )
    return result
