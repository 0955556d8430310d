"""Put a problem on the device, if it fits, and bin it."""

import math
from dataclasses import replace

import numpy as np

from gputree import tuning
from gputree.arrays import DeviceArray
from gputree.backends.cuda.device import Device
from gputree.backends.cuda.runtime import Runtime, blocks_for
from gputree.backends.cuda.source import WARP_CELLS, Variant
from gputree.backends.cuda.state import Training
from gputree.backends.cuda.table import (
    DeviceTable,
    host_bytes,
    is_sparse,
    refuse_unusable,
    upload_table,
)
from gputree.engine.problem import Problem
from gputree.engine.protocols.core import N_BINS

ROW_BYTES = 32  # two row lists, and the cells of one feature if all of it is live
FOREST_ROW_BYTES = 64  # for each tree: its weight, two row lists, and its part of the nodes
SCORE_BYTES, SCORED_ROW_BYTES = 16, 24  # in boosting: a score and its gradient; a target and a leaf
BLOCKS_PER_MULTIPROCESSOR = 8
# Reading scattered short rows of codes is far slower than reading them in sequence. Rows of up to
# this many codes are therefore moved into node order at every level.
MOST_MOVED_CODES = 64


def variant_of(problem: Problem) -> Variant:
    criterion = problem.criterion
    return Variant(
        problem.table.dtype,
        problem.targets.dtype,
        classes=bool(criterion.n_classes) + criterion.is_binary,
        logarithmic=criterion.is_logarithmic,
        weighted=criterion.weighted,
        whole_weights=criterion.whole_weights,
        multi_output=criterion.n_outputs > 1,
        constrained=problem.is_constrained,
        sparse=is_sparse(problem.table),
    )


def encode(device: Device, problem: Problem, chosen_edges: np.ndarray | None = None) -> Training:
    criterion, n_features = problem.criterion, problem.table.shape[1]
    features = problem.features
    runtime = Runtime(device, variant_of(problem))
    code_stride = code_stride_of(n_features)
    sizes, spare_bytes = _fit_to_memory(runtime, problem, code_stride)

    referenced = {"roles": features.roles} if features.roles.any() else {}
    if criterion.n_outputs > 1:
        outputs = np.arange(criterion.n_outputs, dtype=np.int32)
        referenced["output_of_class"] = outputs.repeat(criterion.classes_per_output)
    table = upload_table(
        runtime,
        problem.table,
        referenced,
        code_stride=code_stride,
        n_outputs=criterion.n_outputs,
        n_classes=criterion.n_classes,
        first_output_classes=criterion.classes_per_output[0],
        n_channels=criterion.n_channels,
        min_leaf_rows=problem.limits.min_leaf_rows,
        features_are_drawn=features.are_drawn,
    )
    if not problem.has_bins:
        edges, codes = runtime.empty("Key", 0), runtime.empty("Code", 0)
    else:
        edges, codes = bin_table(runtime, table, sizes.max_bins, chosen_edges)
    moved_bytes = 2 * math.prod(codes.shape)  # one level's, and the next one's
    moves_codes = (
        sizes.cached_code_bytes < moved_bytes // 2
        and moved_bytes <= spare_bytes
        and code_stride <= MOST_MOVED_CODES
        and not features.are_drawn  # a node would read only a few of a row's codes
        and not criterion.whole_weights  # each tree of a forest would need its own
    )
    targets = runtime.upload(problem.targets)
    weights = None if problem.weights is None else runtime.upload(problem.weights)
    return Training(
        runtime,
        table,
        edges,
        codes,
        targets,
        weights,
        criterion,
        problem.limits,
        features,
        problem.is_constrained,
        sizes,
        spare_bytes - moves_codes * moved_bytes,
        moves_codes,
    )


def code_stride_of(n_features: int) -> int:
    return blocks_for(n_features, 16) * 16  # padded, so that a row touches few 32-byte sectors


def bin_table(
    runtime: Runtime, table: DeviceTable, max_bins: int, chosen_edges: np.ndarray | None = None
) -> tuple[DeviceArray, DeviceArray]:
    n_rows, n_features = table.n_rows, int(table.shape["n_features"][0])
    if chosen_edges is None:
        edges = runtime.empty("Key", n_features, N_BINS)
        runtime.launch("choose_bins", n_features, table.cells, table.shape, max_bins, edges)
    else:
        edges = runtime.upload(chosen_edges)

    codes = runtime.empty("Code", n_rows, code_stride_of(n_features))
    first_unusable = runtime.filled(0xFF, "unsigned", 1)
    n_groups = blocks_for(n_features, 32)
    row_blocks = blocks_for(BLOCKS_PER_MULTIPROCESSOR * runtime.device.multiprocessors, n_groups)
    rows_per_block = max(blocks_for(n_rows, row_blocks), 1024)
    runtime.launch(
        "encode",
        n_groups * blocks_for(n_rows, rows_per_block),
        *(table.cells, table.shape, edges, rows_per_block, codes, first_unusable),
        shared=32 * N_BINS * edges.dtype.itemsize,
    )
    refuse_unusable(runtime, first_unusable, table)
    return edges, codes


def histogram_bytes(runtime: Runtime, n_features: int, n_channels: int) -> int:
    """For one node: its sums, its bins' bounds, and a record and a candidate per feature."""
    types = runtime.types
    per_bin = n_channels * types["Sum"].itemsize + 4
    return n_features * (
        runtime.variant.n_bins * per_bin
        + types["HistogramScan"].itemsize
        + types["Candidate"].itemsize
    )


def _fit_to_memory(
    runtime: Runtime, problem: Problem, code_stride: int
) -> tuple[tuning.Tuning, int]:
    """Returns the tuning, shrunk to fit the free memory, and `Training.spare_bytes`.

    The budget is at most half of what the data leaves free. The rest is for the nodes.
    """
    sizes, (n_rows, n_features) = tuning.current(tuning.CUDA), problem.table.shape
    arrays = (problem.table, problem.targets, problem.weights)
    data = sum(map(host_bytes, arrays))
    scores = problem.n_scores and n_rows * (problem.n_scores * SCORE_BYTES + SCORED_ROW_BYTES)
    data += n_rows * (code_stride + ROW_BYTES) + scores
    needed = data + 6 * histogram_bytes(runtime, n_features, problem.criterion.n_channels)
    table = host_bytes(problem.table) or n_rows * n_features * problem.table.dtype.itemsize
    promised = 3 * table // 2 + 48 * n_rows + scores
    free = runtime.device.free_bytes(max(needed, promised) + 2 * sizes.memory_budget)
    if needed > free:
        raise MemoryError(
            f"Training on {n_rows:,} x {n_features:,} cells needs {_megabytes(needed)} of GPU "
            f"memory, but {runtime.device.name} has {_megabytes(free)} free. "
            'Free some, or use backend="numpy".'
        )
    budget = min(sizes.memory_budget, (free - data) // 2)
    spare = min(promised + budget // 4, free - 3 * budget // 2) - data
    small_node_rows = min(sizes.small_node_rows, WARP_CELLS) if problem.has_bins else n_rows
    forest_rows = min(sizes.forest_rows, budget // FOREST_ROW_BYTES)
    return replace(
        sizes, memory_budget=budget, small_node_rows=small_node_rows, forest_rows=forest_rows
    ), spare


def _megabytes(n_bytes: int) -> str:
    return f"{math.ceil(n_bytes / 2**20):,} MiB"
