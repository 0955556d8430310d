"""Launching kernels/cart/records.cu. Twin: gputree/backends/numpy/cart/grown.py."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gputree.arrays import DeviceArray
from gputree.backends.cuda.runtime import Runtime
from gputree.backends.cuda.state import Level, Training
from gputree.backends.cuda.table import DeviceRoutes
from gputree.engine.protocols.cart import Grown
from gputree.ranges import offsets
from gputree.tree import CategoryRoutes


class RecordedLevel(NamedTuple):
    records: DeviceArray
    statistics: DeviceArray
    routes: DeviceRoutes
    # With several trees: for each, the children and routes of the trees before it.
    before_tree: DeviceArray | None


def record(
    level: Level, n_children: int, routes: DeviceRoutes, n_trees: int, earlier: list[RecordedLevel]
) -> RecordedLevel:
    runtime, nodes = level.training.runtime, level.nodes
    records, before_tree = runtime.empty("Record", nodes.size), None
    runtime.launch_threads("record", nodes.size, nodes.records, nodes.size, records)
    if n_trees > 1 and n_children:
        before_tree = runtime.empty("ChildCounts", n_trees + 1)
        runtime.launch_threads(
            "follow_trees",
            n_trees + 1,
            *(nodes.records, nodes.size, n_children, routes.n_routes),
            *(earlier[-1].before_tree if earlier else None, n_trees, before_tree),
        )
    return RecordedLevel(records, level.statistics, routes, before_tree)


def gather(training: Training, levels: list[RecordedLevel], n_trees: int) -> list[Grown]:
    """Download the finished trees. Their arrays are views of a few large ones, copied whole."""
    runtime = training.runtime
    node_edges, route_edges = _edges(runtime, levels, n_trees)
    n_nodes, n_routes = np.diff(node_edges, axis=0), np.diff(route_edges, axis=0)
    renumbering = n_nodes.cumsum(axis=1) - n_nodes - node_edges[:-1]
    arrays = _gather_nodes(training, levels, node_edges)
    keys, children = _gather_routes(runtime, levels, route_edges, renumbering)
    return [
        Grown._make(
            [*(each[own] for each in arrays), CategoryRoutes(keys[routes], children[routes])]
        )
        for own, routes in zip(_each_trees_part(n_nodes), _each_trees_part(n_routes), strict=True)
    ]


def _edges(runtime: Runtime, levels: list[RecordedLevel], n_trees: int) -> np.ndarray:
    """Shaped (2, trees + 1, levels): where each tree's nodes, and its routes, begin in a level."""
    edges = np.zeros((2, n_trees + 1, len(levels)), np.int64)
    if n_trees == 1:
        edges[:, 1] = np.transpose([(own.records.shape[0], own.routes.n_routes) for own in levels])
        return edges
    edges[0, :, 0] = np.arange(n_trees + 1)
    for depth, level in enumerate(levels):
        if level.before_tree:
            before = runtime.download(level.before_tree)
            edges[0, :, depth + 1], edges[1, :, depth] = before["n_children"], before["n_routes"]
    return edges


def _each_trees_part(counts: np.ndarray) -> list[slice]:
    return [slice(*pair) for pair in pairwise([0, *counts.sum(axis=1).cumsum().tolist()])]


def _segments(
    runtime: Runtime,
    arrays: list[tuple[DeviceArray | None, DeviceArray | None]],
    entry_bytes: tuple[int, int],
    edges: np.ndarray,
    renumbering: np.ndarray | int = 0,
) -> tuple[DeviceArray, int, int]:
    """Upload a Segment for each tree and level. Also returns how many, and their total length."""
    addresses = np.array([[each.address if each else 0 for each in pair] for pair in arrays])
    counts = np.diff(edges, axis=0).ravel()
    segments = runtime.struct(
        "Segment",
        len(counts),
        leading=(addresses[:, 0] + edges[:-1] * entry_bytes[0]).ravel(),
        trailing=(addresses[:, 1] + edges[:-1] * entry_bytes[1]).ravel(),
        first=offsets(counts),
        renumbering=np.ravel(renumbering),
    )
    return runtime.upload(segments), len(counts), int(counts.sum())


def _gather_nodes(
    training: Training, levels: list[RecordedLevel], edges: np.ndarray
) -> list[np.ndarray]:
    runtime, held = training.runtime, levels[0].statistics
    size, held_width = held.dtype.itemsize, held.shape[1]
    width = training.criterion.n_classes or held_width
    sources = [(level.records, level.statistics) for level in levels]
    entry_bytes = runtime.types["Record"].itemsize, held_width * size
    segments, n_segments, n_nodes = _segments(runtime, [*sources], entry_bytes, edges)
    arrays = [
        runtime.empty(kind, n_nodes) for kind in ("int", "Real", "Real", "signed char", "int")
    ]
    statistics = runtime.empty(held.dtype, n_nodes, width)
    runtime.launch_threads(
        "gather_nodes",
        n_nodes,
        *(segments, n_segments, n_nodes, held_width * size // 4, width * size // 4),
        *(*arrays, statistics.view(runtime.types["unsigned"])),
    )
    return [runtime.download(each) for each in (*arrays, statistics)]


def _gather_routes(
    runtime: Runtime, levels: list[RecordedLevel], edges: np.ndarray, renumbering: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    if not edges.any():
        return np.empty(0, np.int64), np.empty(0, np.int32)
    sources = [(level.routes.keys, level.routes.children) for level in levels]
    segments, n_segments, n_routes = _segments(runtime, sources, (8, 4), edges, renumbering)
    keys, children = runtime.empty("i64", n_routes), runtime.empty("int", n_routes)
    runtime.launch_threads(
        "gather_routes", n_routes, segments, n_segments, n_routes, keys, children
    )
    return runtime.download(keys), runtime.download(children)
