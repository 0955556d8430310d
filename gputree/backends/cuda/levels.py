"""Launching the kernels that make one level from the last: partition and summarise."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from gputree.arrays import DeviceArray, as_cells
from gputree.backends.cuda.runtime import blocks_for
from gputree.backends.cuda.source import SPAN_ROWS, signatures
from gputree.backends.cuda.state import Level, Nodes, Training
from gputree.backends.cuda.table import DeviceRoutes
from gputree.engine.draws import Sampling
from gputree.engine.protocols.core import LARGE_NODE, Roots
from gputree.ranges import offsets

NO_NODES = np.empty(0, LARGE_NODE)
NEVER = 2**31 - 1  # more rows than any node has


def bootstrap(training: Training, sampling: Sampling, seeds: np.ndarray) -> DeviceArray:
    runtime, (n_rows, n_draws, chances) = training.runtime, sampling
    counts = runtime.filled(0, "int", len(seeds), n_rows)
    per_tree = blocks_for(n_draws, signatures()["bootstrap"].max_threads)
    runtime.launch(
        "bootstrap",
        per_tree * len(seeds),
        *(runtime.upload(seeds), per_tree, n_rows, n_draws),
        *(None if chances is None else runtime.upload(chances), counts),
    )
    return counts


def root_nodes(training: Training, roots: Roots) -> Nodes:
    runtime, n_rows, n_trees = training.runtime, training.table.n_rows, len(roots.seeds)
    mask = None if roots.included is None else as_cells(runtime.upload(roots.included))
    per_tree = blocks_for(n_rows, signatures()["list_rows"].max_threads)
    weights_per_tree = 0 if roots.weights is None else n_rows

    def list_rows(records: DeviceArray | None, rows: DeviceArray | None) -> DeviceArray | None:
        n_listed = runtime.filled(0, "int", n_trees) if mask or training.weights else None
        arguments = training.weights, weights_per_tree, mask, per_tree, n_rows
        runtime.launch("list_rows", per_tree * n_trees, *arguments, records, n_listed, rows)
        return n_listed

    n_listed = (mask or training.weights) and list_rows(None, None)
    count = runtime.download(n_listed) if n_listed else np.full(n_trees, n_rows)
    nodes = listed_nodes(training, count, 0, roots.seeds, np.arange(n_trees) * weights_per_tree)
    list_rows(nodes.records, nodes.rows)
    return nodes


def listed_nodes(
    training: Training,
    count: np.ndarray,
    parent: ArrayLike,
    path: ArrayLike,
    first_weight: ArrayLike = 0,
) -> Nodes:
    """Make nodes with these counts of rows. The caller fills in their row list."""
    runtime, start, n_rows = training.runtime, offsets(count), int(count.sum())
    listed = runtime.struct(
        "NewNode",
        len(count),
        path=path,
        first_weight=first_weight,
        start=start,
        count=count,
        parent=parent,
    )
    owners = start.searchsorted(np.arange(0, n_rows, SPAN_ROWS), "right") - 1
    records = runtime.empty("Node", len(count))
    runtime.launch_threads("make_nodes", len(count), runtime.upload(listed), len(count), records)
    rows, ranges = runtime.empty("int", n_rows), (start.astype(np.intp), count.astype(np.intp))
    return Nodes(records, rows, runtime.upload(owners.astype(np.int32)), ranges)


def mark_leaves(level: Level, min_gain: float, first_node: int, leaves: DeviceArray) -> None:
    nodes = level.nodes
    arguments = nodes.rows, *nodes.spans, float(min_gain), first_node, leaves
    level.training.runtime.launch_warps("mark_leaves", nodes.n_spans, *arguments)


def make_children(training: Training, level: Level, min_gain: float) -> tuple[Nodes | None, int]:
    """Make the next level's nodes, and count the category routes that lead to them.

    `partition` then fills in their row list.
    """
    if not level.open_rows:
        return None, 0
    runtime, nodes = training.runtime, level.nodes
    n_blocks = blocks_for(nodes.size, signatures()["count_splits"].max_threads)
    per_block = runtime.empty("ChildCounts", n_blocks)
    runtime.launch("count_splits", n_blocks, nodes.records, nodes.size, float(min_gain), per_block)
    child_rows = runtime.empty("int", *nodes.rows.shape), runtime.empty("int", *nodes.owners.shape)
    counts = runtime.download(per_block).view(np.int32).reshape(n_blocks, 2)
    through = counts.cumsum(axis=0, dtype=np.int32)
    n_children, n_routes = through[-1].tolist()
    if not n_children:
        return None, 0

    children = Nodes(runtime.empty("Node", n_children), *child_rows)
    before = runtime.upload((through - counts).view(per_block.dtype)) if n_blocks > 1 else None
    runtime.launch_threads(
        "make_children", nodes.size, nodes.records, nodes.size, before, children.records
    )
    return children, n_routes


def partition(
    training: Training,
    level: Level,
    children: Nodes,
    routes: DeviceRoutes,
    projected: DeviceArray | None = None,
) -> None:
    runtime, nodes = training.runtime, level.nodes
    will_be_searched = len(level.large) and level.depth + 1 < training.limits.max_depth
    if training.moves_codes and will_be_searched:
        children.codes = runtime.empty("Code", nodes.rows.shape[0], training.codes.shape[1])
    runtime.launch_warps(
        "partition",
        nodes.n_spans,
        *(training.table.cells, nodes.rows, *nodes.spans, training.table.shape),
        *(training.edges, *training.codes_of(nodes), training.tuning.small_node_rows),
        *(projected, projected.shape[1] if projected else 0),
        *(*routes, children.rows, children.codes, children.owners),
    )


def summarise(
    training: Training, nodes: Nodes, parents: Level | None, inherited: DeviceArray | None = None
) -> Level:
    """Sum each node's rows, and list the nodes that may split.

    Where the roots continue nodes of another tree, `inherited` has those nodes' records, whose
    grids they may keep.
    """
    runtime, criterion, shape = training.runtime, training.criterion, training.table.shape
    row_data = (training.targets, training.weights, nodes.rows)
    outputs = None
    if not criterion.n_classes:
        outputs = runtime.filled(0, "Output", nodes.size, criterion.n_outputs)
    statistics = sums = runtime.filled(0, "Sum", nodes.size, criterion.n_channels)
    if criterion.needs_grid:
        statistics = runtime.empty(
            "double", nodes.size, criterion.n_classes or criterion.n_outputs + 2
        )
        runtime.launch_warps(
            "find_extremes", nodes.n_spans, *row_data, *nodes.spans, shape, outputs
        )
        parent_records = parents.nodes.records if parents else inherited
        runtime.launch_threads(
            "choose_grids", nodes.size, parent_records, nodes.records, nodes.size, shape, outputs
        )
    runtime.launch_warps("sum_rows", nodes.n_spans, *row_data, *nodes.spans, shape, sums)
    depth, small = parents.depth + 1 if parents else 0, runtime.empty("int", nodes.size)
    level = Level(training, depth, nodes, outputs, sums, statistics, small, NO_NODES, open_rows=0)
    # Only large nodes have large children.
    return open_nodes(
        training, level, 2 * len(parents.large) if parents else nodes.size, again=False
    )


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
        level.statistics if training.criterion.needs_grid else None,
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
