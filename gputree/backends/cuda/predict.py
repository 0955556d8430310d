"""Launching the kernels that predict."""

import math
from collections.abc import Callable

import numpy as np

from gputree.arrays import DeviceArray
from gputree.backends.cuda.device import Device
from gputree.backends.cuda.keys import keys_of
from gputree.backends.cuda.runtime import Runtime, blocks_for
from gputree.backends.cuda.source import (
    ANY_VARIANT,
    BY_CATEGORY,
    LEFT_IS_LEAF,
    MISSING_RIGHT,
    RIGHT_IS_LEAF,
    ROUTE_FLAG_BITS,
    UNSEEN_RIGHT,
    Variant,
    signatures,
)
from gputree.backends.cuda.table import (
    DeviceTable,
    host_bytes,
    is_sparse,
    refuse_unusable,
    upload_categories,
    upload_table,
    upload_terms,
)
from gputree.cells import HostTable
from gputree.ranges import offsets, slices
from gputree.tree import Tree, thresholds_as
from gputree.tree.boosted import Boosted
from gputree.tree.decision import regrets
from gputree.tree.forest import Forest
from gputree.tree.linear import LinearTree
from gputree.tree.multiway import MultiwayTree
from gputree.tree.oblique import ObliqueTree
from gputree.tree.parts import CategoryEffects

PIECE_BYTES = 256 << 20  # of a host table and its results, on the device at once
MAX_VISITS = 1 << 22  # on the stacks of all the threads that blend
BLEND_THREADS = 128
MOST_STAGED_BYTES = 40 << 10  # of a block's rows in shared memory; more would leave too few blocks
WALKS = {MultiwayTree: "predict_multiway", ObliqueTree: "predict_oblique"}

type KernelArguments = tuple[DeviceArray | int | None, ...]
Prediction = Callable[[Runtime, DeviceTable], DeviceArray]


def predict(
    device: Device,
    prediction: Prediction,
    table: HostTable | DeviceArray,
    outputs: np.ndarray | DeviceArray | None,
    width: int = 1,
) -> np.ndarray | DeviceArray:
    """The prediction, which takes `width` numbers a row, or its entries in `outputs`."""
    runtime = runtime_for(device, table)
    entries = None if outputs is None else runtime.upload(_in_c_order(outputs))

    def run(part: HostTable | DeviceArray) -> DeviceArray:
        found = prediction(runtime, upload_table(runtime, part, {}))
        return found if entries is None else _look_up(runtime, found, entries)

    if isinstance(table, DeviceArray):
        return run(table)
    n_rows, result = table.shape[0], None
    row_bytes = 8 * width + (
        math.prod(entries.shape[1:]) * entries.dtype.itemsize if entries else 0
    )
    for rows in slices(n_rows, PIECE_BYTES * n_rows // (host_bytes(table) + row_bytes * n_rows)):
        found = run(table[rows])
        if result is None:
            result = np.empty((n_rows, *found.shape[1:]), found.dtype)
        runtime.download(found, result[rows])
    assert result is not None
    return result


def runtime_for(device: Device, table: HostTable | DeviceArray) -> Runtime:
    return Runtime(device, Variant(table.dtype, sparse=is_sparse(table)))


def _in_c_order(outputs: np.ndarray | DeviceArray) -> np.ndarray | DeviceArray:
    return outputs if isinstance(outputs, DeviceArray) else np.ascontiguousarray(outputs)


def outputs_on(device: Device, tree: Tree, outputs: np.ndarray) -> DeviceArray:
    """Kept for the next call, since a deep tree's take longer to upload than to look up."""
    key, version = (device, outputs.ndim), id(outputs)
    return tree.cache.get(_upload_outputs, device, outputs, key=key, version=version)[0]


def _upload_outputs(device: Device, outputs: np.ndarray) -> tuple[DeviceArray, np.ndarray]:
    """The host's array is kept too, so that no other can take its `id`."""
    return Runtime(device, Variant(outputs.dtype)).upload(_in_c_order(outputs)), outputs


def _binary_routes(runtime: Runtime, tree: Tree, first_test: int, first_route: int) -> np.ndarray:
    tests = np.flatnonzero(~tree.is_leaf)
    left_is_leaf, right_is_leaf = tree.is_leaf[1::2], tree.is_leaf[2::2]
    flags = left_is_leaf * np.int8(LEFT_IS_LEAF) | right_is_leaf * np.int8(RIGHT_IS_LEAF)
    flags |= tree.missing_child.take(tests) * MISSING_RIGHT
    threshold = tree.threshold_between(tree.low.take(tests), tree.high.take(tests))
    keys = keys_of(thresholds_as(threshold, runtime.types["Real"])).astype(np.uint64)
    if len(tree.categories.keys):
        edges = tree.categories.keys.searchsorted(np.append(tests, tree.node_count) << 32)
        at = np.flatnonzero(np.diff(edges))
        keys[at] = edges[at] + first_route << 32 | edges[at + 1] - edges[at]
        flags[at] |= BY_CATEGORY | tree.unseen_child.take(tests[at]) * UNSEEN_RIGHT
    tests_among_children = 2 - left_is_leaf.view(np.int8) - right_is_leaf
    return runtime.struct(
        "Route",
        len(tests),
        threshold=keys,
        test=tree.feature.take(tests).astype(np.int32) << ROUTE_FLAG_BITS | flags,
        next=offsets(tests_among_children) + first_test + 1,
    )


def _forest_routes(runtime: Runtime, forest: Forest) -> KernelArguments:
    n_tests = [tree.node_count // 2 for tree in forest.trees]
    first_tests = np.cumsum([0, *n_tests], dtype=np.int32)
    first_routes = offsets(np.array([len(tree.categories.keys) for tree in forest.trees]))
    routes = [
        _binary_routes(runtime, tree, int(first_tests[at]), int(first_routes[at]))
        for at, (tree, _) in enumerate(forest.each_tree())
    ]
    keys, children, _ = upload_categories(runtime, forest.categories())
    uploaded = runtime.upload(np.concatenate(routes))
    return uploaded, keys, children, runtime.upload(first_tests), len(routes)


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


def _routes(runtime: Runtime, model: Tree | Forest) -> KernelArguments:
    """The arguments that describe the model to a kernel."""
    key = runtime.device, runtime.types["Real"]
    return model.cache.get(_upload_routes, runtime, model, key=key)


def _upload_routes(runtime: Runtime, model: Tree | Forest) -> KernelArguments:
    if isinstance(model, MultiwayTree):
        forks = runtime.upload(_forks(runtime, model))
        return forks, *upload_categories(runtime, model.categories)
    if isinstance(model, ObliqueTree):
        tests = np.flatnonzero(~model.is_leaf)
        return (
            *_forest_routes(runtime, Forest([model]))[:3],
            len(tests),
            *upload_terms(runtime, model.terms.feature[tests], model.terms.coefficient[tests]),
            runtime.upload(model.threshold[tests]),
        )
    return _forest_routes(runtime, model if isinstance(model, Forest) else Forest([model]))


def _walk(
    kernel: str,
    model: Tree | Forest,
    runtime: Runtime,
    table: DeviceTable,
    *others: DeviceArray | int,
) -> None:
    first_unusable = runtime.filled(0xFF, "unsigned", 1)
    threads, staging, shared = signatures()[kernel].max_threads, [], 0
    if kernel not in WALKS.values():
        feature_bytes = (threads + 1) * runtime.types["Key"].itemsize
        shared = int(table.shape["n_features"][0]) * feature_bytes
        shared = 0 if shared > MOST_STAGED_BYTES or runtime.variant.sparse else shared
        staging = [int(shared > 0)]
    runtime.launch(
        kernel,
        blocks_for(table.n_rows, threads),
        *(table.cells, table.shape),
        *staging,
        *_routes(runtime, model),
        *(*others, first_unusable),
        shared=shared,
    )
    refuse_unusable(runtime, first_unusable, table)


def leaves(tree: Tree, runtime: Runtime, table: DeviceTable) -> DeviceArray:
    found = runtime.empty("i64", table.n_rows)
    _walk(WALKS.get(type(tree), "predict"), tree, runtime, table, found)
    return found


def _upload_effects(runtime: Runtime, effects: CategoryEffects | None) -> KernelArguments:
    if effects is None:
        return None, 0, None, None
    count = effects.count.astype(np.int64)
    columns = runtime.struct(
        "EffectColumn",
        len(count),
        first=offsets(count),
        feature=effects.feature,
        n_levels=count - 1,
    )
    scale = runtime.upload(np.ascontiguousarray(effects.scale))
    return runtime.upload(columns), len(count), runtime.upload(effects.effect), scale


def _upload_models(runtime: Runtime, tree: LinearTree) -> KernelArguments:
    models = tree.models
    bounded = runtime.struct(
        "LeafModel",
        tree.node_count,
        intercept=models.intercept,
        lower=models.lower,
        upper=models.upper,
    )
    return (
        *(runtime.upload(bounded), runtime.upload(tree.regressors), len(tree.regressors)),
        *(runtime.upload(np.ascontiguousarray(each)) for each in (models.coefficient, models.fill)),
        *_upload_effects(runtime, tree.effects),
    )


def evaluate(tree: LinearTree, runtime: Runtime, table: DeviceTable) -> DeviceArray:
    models = tree.cache.get(_upload_models, runtime, tree, key=runtime.device)
    found, values = leaves(tree, runtime, table), runtime.empty("double", table.n_rows)
    runtime.launch_threads(
        "evaluate", table.n_rows, table.cells, table.shape, found, *models, values
    )
    return values


def forest_leaves(forest: Forest, runtime: Runtime, table: DeviceTable) -> DeviceArray:
    found = runtime.empty("i64", table.n_rows, len(forest.trees))
    _walk("predict", forest, runtime, table, found)
    return found


def _upload_values(runtime: Runtime, forest: Forest) -> DeviceArray:
    return runtime.upload(forest.values())


def average(forest: Forest, runtime: Runtime, table: DeviceTable) -> DeviceArray:
    values = forest.cache.get(_upload_values, runtime, forest, key=runtime.device)
    means = runtime.empty("double", table.n_rows, *(forest.width,) * (not forest.is_scalar))
    _walk("average", forest, runtime, table, values, forest.width, means)
    return means


def _upload_steps(runtime: Runtime, model: Boosted) -> tuple[DeviceArray, DeviceArray]:
    return runtime.upload(model.start), runtime.upload(model.all_steps())


def boost(model: Boosted, loss: int | None, runtime: Runtime, table: DeviceTable) -> DeviceArray:
    steps = model.cache.get(_upload_steps, runtime, model, key=runtime.device)
    n_rows, n_columns = table.n_rows, model.n_columns
    scores = runtime.empty("double", n_rows, *(n_columns,) * (n_columns > 1))
    _walk("boost", model, runtime, table, *steps, n_columns, scores)
    if loss is None:
        return scores
    shares = runtime.empty("double", n_rows, max(n_columns, 2))
    arguments = scores, n_rows, n_columns, loss, shares
    Runtime(runtime.device, ANY_VARIANT).launch_threads("probabilities", n_rows, *arguments)
    return shares


def blend(tree: MultiwayTree, runtime: Runtime, table: DeviceTable) -> DeviceArray:
    values, depth = runtime.upload(np.ascontiguousarray(tree.targets.value)), tree.max_depth + 1
    blended = runtime.empty("double", table.n_rows, values.shape[1])
    n_blocks = blocks_for(min(table.n_rows, max(MAX_VISITS // depth, 1)), BLEND_THREADS)
    runtime.launch(
        "blend",
        n_blocks,
        *(table.cells, table.shape),
        *_routes(runtime, tree),
        leaves(tree, runtime, table),
        *(
            values,
            values.shape[1],
            runtime.empty("Visit", depth, n_blocks * BLEND_THREADS),
            blended,
        ),
    )
    return blended


def decided(prediction: Prediction, costs: np.ndarray | None) -> Prediction:
    """From probabilities to the number of the predicted class. Twin: gputree/tree/decision.py."""

    def run(runtime: Runtime, table: DeviceTable) -> DeviceArray:
        shares, found = prediction(runtime, table), runtime.empty("i64", table.n_rows)
        if costs is None:
            runtime.launch_threads("first_maxima", table.n_rows, shares, *shares.shape, found)
        else:
            matrix = runtime.upload(np.ascontiguousarray(regrets(costs)))
            runtime.launch_threads(
                "cheapest_classes", table.n_rows, shares, *shares.shape, matrix, found
            )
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
