"""Launching the kernels that make one level from the last: partition and summarise."""

import numpy as np

from gputree.backends.cuda.device import DeviceArray
from gputree.backends.cuda.runtime import blocks_for
from gputree.backends.cuda.source import SPAN_ROWS, signatures
from gputree.backends.cuda.state import Level, Nodes, Training
from gputree.backends.protocol import LARGE_NODE

NEVER = 2**31 - 1  # more rows than any node has


def root_nodes(training: Training) -> Nodes:
    runtime, n_rows = training.runtime, training.table.shape[0]
    n_owners = blocks_for(n_rows, SPAN_ROWS)
    nodes = Nodes(
        runtime.empty("Node", 1), runtime.empty("int", n_rows), runtime.empty("int", n_owners)
    )
    n_listed = runtime.filled(0, "int", 1)
    runtime.launch_threads("list_rows", n_rows, training.weights, n_rows, n_listed, nodes.rows)
    runtime.launch_threads(
        "make_root", n_owners, n_listed, n_rows, n_owners, nodes.records, nodes.owners
    )
    return nodes


def partition(training: Training, level: Level) -> Nodes | None:
    if not level.open_rows:
        return None
    runtime, nodes = training.runtime, level.nodes
    n_blocks = blocks_for(nodes.size, signatures()["count_splits"].max_threads)
    per_block = runtime.empty("int", n_blocks)
    runtime.launch("count_splits", n_blocks, nodes.records, nodes.size, per_block)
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
        *(training.table, nodes.rows, *nodes.spans, training.shape, children.rows, children.owners),
    )
    return children


def record(training: Training, nodes: Nodes) -> DeviceArray:
    records = training.runtime.empty("Record", nodes.size)
    training.runtime.launch_threads("record", nodes.size, nodes.records, nodes.size, records)
    return records


def summarise(training: Training, nodes: Nodes, parents: Level | None) -> Level:
    runtime, criterion, types = training.runtime, training.criterion, training.runtime.types
    row_data = (training.targets, training.weights, nodes.rows)
    if not criterion.counts_only:
        runtime.launch_warps("find_extremes", nodes.n_spans, *row_data, *nodes.spans)
        parent_records = parents and parents.nodes.records
        runtime.launch_threads(
            "choose_grids", nodes.size, parent_records, nodes.records, nodes.size
        )
    sums = runtime.filled(0, "Sum", nodes.size, criterion.n_channels)
    runtime.launch_warps("sum_rows", nodes.n_spans, *row_data, *nodes.spans, training.shape, sums)

    # The counts and the large nodes come back in one copy. Only large nodes have large children.
    max_large = 2 * len(parents.large) if parents else 1
    header = types["LevelCounts"].itemsize
    report = runtime.filled(0, "unsigned char", header + max_large * LARGE_NODE.itemsize)
    small = runtime.empty("int", nodes.size)
    statistics = None
    if not criterion.counts_only:
        statistics = runtime.empty("double", nodes.size, criterion.n_classes or 3)
    depth = parents.depth + 1 if parents else 0
    min_rows = training.limits.min_split_rows if depth < training.limits.max_depth else NEVER
    runtime.launch_threads(
        "open_nodes",
        nodes.size,
        *(nodes.records, nodes.size, sums, training.shape, min_rows),
        *(training.tuning.small_node_rows, statistics, report.view(types["LevelCounts"], 1), small),
        report.view(types["LargeNode"], max_large, offset=header),
    )
    received = runtime.download(report)
    n_small, n_large, open_rows = received[:header].view(types["LevelCounts"])[0].item()
    return Level(
        depth,
        nodes,
        sums,
        statistics or sums,
        small.view(small.dtype, n_small),
        received[header:].view(LARGE_NODE)[:n_large],
        open_rows,
    )
