"""Bring a level's nodes, and their sums by category, to the host for its own decisions."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from gputree.arrays import DeviceArray
from gputree.backends.cuda.cart.histogram import make_tiles
from gputree.backends.cuda.keys import keys_of
from gputree.backends.cuda.state import Candidates, Level, Training
from gputree.engine.candidates import Proposals
from gputree.engine.protocols.core import Groups
from gputree.engine.scoring import Bounds, Grid, NodeTable, rows_of
from gputree.ranges import offsets

TILE_ROWS = 2048


def describe(training: Training, level: Level) -> NodeTable:
    runtime, criterion = training.runtime, training.criterion
    records, sums = level.nodes.download(runtime), runtime.download(level.sums)

    def column(name: str) -> np.ndarray:
        return np.ascontiguousarray(records[name])

    if level.outputs is None:
        centre = shift = np.zeros((1, len(records)), np.int32)
    else:
        outputs = runtime.download(level.outputs).T
        centre, shift = outputs["centre"].copy(), outputs["shift"].copy()
    return NodeTable(
        criterion,
        training.limits.min_leaf_rows,
        count=records["count"].astype(np.intp),
        is_open=records["is_open"] != 0,
        path=column("path"),
        grid=Grid(centre, shift, column("weight_shift"), column("first_weight")),
        sums=sums.astype(np.int64, copy=False),
        weight=column("weight"),
        score_scale=column("score_scale"),
        statistics=runtime.download(level.statistics)
        if criterion.needs_grid
        else sums[:, : criterion.n_classes],
        feature=column("feature"),
        gain=column("gain"),
        bounds=Bounds(*map(column, Bounds._fields)) if training.is_constrained else None,
    )


@contextmanager
def edited_records(level: Level) -> Iterator[np.ndarray]:
    runtime = level.training.runtime
    records = level.nodes.download(runtime)
    yield records
    runtime.device.copy_in(level.nodes.records.address, records)


def constrain(level: Level, bounds: Bounds) -> None:
    with edited_records(level) as records:
        for name, values in bounds._asdict().items():
            records[name] = values


def tiles_of(level: Level, node: np.ndarray) -> tuple[DeviceArray, np.ndarray]:
    """The tiles of these nodes' rows, and how many rows each node has."""
    start, count = (each[node] for each in level.nodes.ranges(level.training.runtime))
    return make_tiles(level.training, node, start, count, TILE_ROWS), count


def group_sums(level: Level, node: np.ndarray, feature: np.ndarray) -> Groups:
    training, (tiles, count) = level.training, tiles_of(level, node)
    runtime, n_groups = training.runtime, training.features.n_levels[feature] + 1
    n_places = np.minimum(n_groups, 2 * count)
    first_place = offsets(n_places)
    places, found = _sum_in_places(level, tiles, feature, n_groups, n_places)
    filled = np.flatnonzero(rows_of(training.criterion, found.T))
    pair = np.arange(len(node)).repeat(n_places).take(filled)
    group = filled - first_place.take(pair)
    if (n_places < n_groups).any():
        hashed = runtime.download(places).take(filled)
        group = np.where(hashed, hashed - 1, group)
        order = (pair << 32 | group).argsort()
        filled, group = filled.take(order), group.take(order)
    return Groups(pair, group, found.take(filled, axis=0).astype(np.int64, copy=False))


def tabulate(level: Level, node: np.ndarray, feature: np.ndarray, width: int) -> np.ndarray:
    tiles, _ = tiles_of(level, node.repeat(len(feature)))
    features = np.tile(feature, len(node))
    n_groups = level.training.features.n_levels[features] + 1
    _, sums = _sum_in_places(level, tiles, features, n_groups, np.full(len(features), width))
    by_pair = sums.reshape(len(node), len(feature), width, -1)
    return np.ascontiguousarray(by_pair.transpose(3, 2, 0, 1), np.int64)


def side_sums(level: Level, node: np.ndarray, feature: np.ndarray, pivot: np.ndarray) -> np.ndarray:
    """Shaped (pairs, 3, channels): each pair's rows up to its pivot, beyond it, and missing."""
    (tiles, _), three = tiles_of(level, node), np.full(len(node), 3)
    pivots = level.training.runtime.upload(keys_of(pivot))
    _, sums = _sum_in_places(level, tiles, feature, three, three, pivots)
    return sums.reshape(len(node), 3, -1).astype(np.int64, copy=False)


def _sum_in_places(
    level: Level,
    tiles: DeviceArray,
    feature: np.ndarray,
    n_groups: np.ndarray,
    n_places: np.ndarray,
    pivots: DeviceArray | None = None,
) -> tuple[DeviceArray, np.ndarray]:
    """Sum each pair's rows by group. Returns the hash table of groups, and the sums.

    The table has the group at each place, plus 1, but only for pairs with fewer places than groups.
    """
    training, runtime, total = level.training, level.training.runtime, int(n_places.sum())
    pairs = runtime.struct(
        "Pair",
        len(feature),
        feature=feature,
        n_groups=n_groups,
        first_place=offsets(n_places),
        n_places=n_places,
    )
    places = runtime.filled(0, "int", total)
    sums = runtime.filled(0, "Sum", total, training.criterion.n_channels)
    runtime.launch(
        "group_sums",
        tiles.shape[0],
        *(training.table.cells, *training.row_data, level.nodes.rows, level.nodes.records, tiles),
        *(runtime.upload(pairs), pivots, training.table.shape, places, sums),
    )
    return places, runtime.download(sums)


def as_candidates(training: Training, proposals: Proposals, chosen: np.ndarray) -> Candidates:
    runtime, splits = training.runtime, proposals.splits.at(chosen)
    records = runtime.struct(
        "Candidate",
        len(chosen),
        score=splits.score,
        order=splits.feature << 32 | splits.missing_right,
        low=keys_of(splits.low.astype(runtime.types["Real"])),
        left_count=proposals.left_rows[chosen],
        has_missing=proposals.has_missing[chosen],
    )
    return Candidates(
        runtime.upload(records[:, None]), runtime.upload(splits.node.astype(np.int32))
    )
