"""Launching the kernels that make one level from the last: partition and summarise."""

from dataclasses import replace
from typing import Any

import numpy as np

from gputree.backends.cuda.device import DeviceArray
from gputree.backends.cuda.runtime import blocks_for
from gputree.backends.cuda.source import SPAN_ROWS, signatures
from gputree.backends.cuda.state import Level, Nodes, Training
from gputree.backends.cuda.table import upload_categories
from gputree.backends.protocol import LARGE_NODE
from gputree.ranges import offsets
from gputree.tree import CategoryRoutes

NO_NODES = np.empty(0, LARGE_NODE)
NEVER = 2**31 - 1  # more rows than any node has


def root_nodes(training: Training, included: np.ndarray | None) -> Nodes:
    runtime, n_rows = training.runtime, training.table.n_rows
    n_owners = blocks_for(n_rows, SPAN_ROWS)
    nodes = Nodes(
        runtime.empty("Node", 1), runtime.empty("int", n_rows), runtime.empty("int", n_owners)
    )
    mask = None if included is None else runtime.upload(included.view(np.uint8))
    n_listed = runtime.filled(0, "int", 1) if mask or training.weights else None
    runtime.launch_threads(
        "list_rows", n_rows, training.weights, mask, n_rows, n_listed, nodes.rows
    )
    runtime.launch_threads(
        "make_root",
        n_owners,
        *(n_listed, n_rows, n_owners, training.features.seed, nodes.records, nodes.owners),
    )
    return nodes


def listed_nodes(training: Training, count: np.ndarray, parent: Any, path: Any) -> Nodes:
    """Nodes whose rows, which follow one another, are yet to be filled in."""
    runtime, start, n_rows = training.runtime, offsets(count), int(count.sum())
    listed = runtime.struct(
        "NewNode", len(count), path=path, start=start, count=count, parent=parent
    )
    owners = start.searchsorted(np.arange(0, n_rows, SPAN_ROWS), "right") - 1
    records = runtime.empty("Node", len(count))
    runtime.launch_threads("make_nodes", len(count), runtime.upload(listed), len(count), records)
    return Nodes(records, runtime.empty("int", n_rows), runtime.upload(owners.astype(np.int32)))


def partition(
    training: Training, level: Level, min_gain: float, routes: CategoryRoutes
) -> Nodes | None:
    if not level.open_rows:
        return None
    runtime, nodes = training.runtime, level.nodes
    n_blocks = blocks_for(nodes.size, signatures()["count_splits"].max_threads)
    per_block = runtime.empty("int", n_blocks)
    runtime.launch("count_splits", n_blocks, nodes.records, nodes.size, float(min_gain), per_block)
    splits = runtime.download(per_block)
    through = splits.cumsum(dtype=np.int32)
    if not through[-1]:
        return None

    children = Nodes(
        runtime.empty("Node", 2 * int(through[-1])),
        runtime.empty("int", *nodes.rows.shape),
        runtime.empty("int", *nodes.owners.shape),
    )
    before = runtime.upload(through - splits)
    runtime.launch_threads(
        "make_children", nodes.size, nodes.records, nodes.size, before, children.records
    )
    runtime.launch_warps(
        "partition",
        nodes.n_spans,
        *(training.table.cells, nodes.rows, *nodes.spans, training.table.shape),
        *(*upload_categories(runtime, routes), children.rows, children.owners),
    )
    return children


def record(training: Training, nodes: Nodes) -> DeviceArray:
    records = training.runtime.empty("Record", nodes.size)
    training.runtime.launch_threads("record", nodes.size, nodes.records, nodes.size, records)
    return records


def summarise(training: Training, nodes: Nodes, parents: Level | None) -> Level:
    runtime, criterion, shape = training.runtime, training.criterion, training.table.shape
    row_data = (training.targets, training.weights, nodes.rows)
    outputs = None
    if not criterion.n_classes:
        outputs = runtime.filled(0, "Output", nodes.size, criterion.n_outputs)
    statistics = sums = runtime.filled(0, "Sum", nodes.size, criterion.n_channels)
    if not criterion.counts_only:
        statistics = runtime.empty(
            "double", nodes.size, criterion.n_classes or criterion.n_outputs + 2
        )
        runtime.launch_warps(
            "find_extremes", nodes.n_spans, *row_data, *nodes.spans, shape, outputs
        )
        parent_records = parents and parents.nodes.records
        runtime.launch_threads(
            "choose_grids", nodes.size, parent_records, nodes.records, nodes.size, shape, outputs
        )
    runtime.launch_warps("sum_rows", nodes.n_spans, *row_data, *nodes.spans, shape, sums)
    depth, small = parents.depth + 1 if parents else 0, runtime.empty("int", nodes.size)
    level = Level(training, depth, nodes, outputs, sums, statistics, small, NO_NODES, open_rows=0)
    # Only large nodes have large children.
    return open_nodes(training, level, 2 * len(parents.large) if parents else 1, again=False)


def open_nodes(training: Training, level: Level, max_large: int, again: bool) -> Level:
    """List the nodes to search. Their counts and the large ones come back in one copy."""
    runtime, types, nodes, limits = (
        training.runtime,
        training.runtime.types,
        level.nodes,
        training.limits,
    )
    header = types["LevelCounts"].itemsize
    report = runtime.filled(0, "unsigned char", header + max_large * LARGE_NODE.itemsize)
    min_rows = limits.min_split_rows if level.depth < limits.max_depth else NEVER
    runtime.launch_threads(
        "open_nodes",
        nodes.size,
        *(nodes.records, nodes.size, level.sums, training.table.shape, min_rows),
        *(training.tuning.small_node_rows, int(again)),
        None if training.criterion.counts_only else level.statistics,
        *(report.view(types["LevelCounts"], 1), level.small),
        report.view(types["LargeNode"], max_large, offset=header),
    )
    received = runtime.download(report)
    n_small, n_large, open_rows = received[:header].view(types["LevelCounts"])[0].item()
    return replace(
        level,
        small=level.small.view(level.small.dtype, n_small),
        large=received[header:].view(LARGE_NODE)[:n_large],
        open_rows=open_rows,
    )
