"""Projecting rows on linear combinations, and measuring cuts that the host has chosen."""

from dataclasses import replace

import numpy as np

from gputree.backends.numpy.encode import encode
from gputree.backends.numpy.pieces import Piece
from gputree.backends.numpy.state import Level, Training
from gputree.engine.host_table import Table
from gputree.engine.problem import Features
from gputree.engine.protocols.linear import MAX_PROJECTION, Projections, score_to_beat
from gputree.ranges import offsets
from gputree.tree.oblique import add_terms


class WithProjections(Table):
    """The projections follow the table's own columns."""

    def __init__(self, table: Table, projected: Table) -> None:
        self._table, self._projected, self.dtype = table, projected, table.dtype

    def cells(self, rows: np.ndarray, features: np.ndarray) -> np.ndarray:
        features, n_own = np.broadcast_to(features, rows.shape), self._table.n_features
        values = self._projected.cells(rows, np.maximum(features - n_own, 0))
        own = np.flatnonzero(features < n_own)
        values[own] = self._table.cells(rows.take(own), features.take(own))
        return values


def project(level: Level, projections: Projections, projected: Table) -> Level:
    """Write these nodes' projections. Return a level whose only features are those."""
    training, node = level.training, projections.node

    def fill(piece: Piece) -> None:
        rows = piece.of(level.rows)
        for direction in range(projected.n_features):
            feature, coefficient, centre, scale = (each[:, direction] for each in projections[1:])
            total = add_terms(
                lambda features: training.table.cells(rows, features),
                feature[piece.ranges].T,
                coefficient[piece.ranges].T,
                lambda values: values.repeat(piece.length),
            )
            total = np.rint((total - piece.spread(centre)) * piece.spread(scale))
            total = total.clip(-MAX_PROJECTION, MAX_PROJECTION)
            projected.array[rows, direction] = total.astype(np.float32)

    training.threads.map(fill, level.pieces(node))
    large, sizes = level.large[np.isin(level.large["node"], node)], training.tuning
    if not len(large):
        sizes = replace(sizes, small_node_rows=projected.n_rows)  # so that no bins are made
    bins = encode(projected, sizes, training.threads)
    features = Features.plain(np.zeros(projected.n_features, np.intp))
    own = replace(training, table=projected, bins=bins, features=features)
    return replace(level, training=own, small=np.intersect1d(level.small, node), large=large)


def with_projections(training: Training, projected: Table) -> Training:
    """Return a training whose features include the projections, to partition rows."""
    n_levels = np.pad(training.features.n_levels, (0, projected.n_features))
    features = replace(training.features, n_levels=n_levels)
    return replace(training, table=WithProjections(training.table, projected), features=features)


def raise_score_to_beat(level: Level, node: np.ndarray, factor: float, extra: np.ndarray) -> None:
    for best in level.splits:
        _, own, listed = np.intersect1d(best.node, node, assume_unique=True, return_indices=True)
        best.score[own] = score_to_beat(best.score[own], factor, extra[listed])


def count_sides(
    level: Level, node: np.ndarray, feature: np.ndarray, pivot: np.ndarray
) -> tuple[np.ndarray, ...]:
    table, pieces = level.training.table, level.pieces(node)

    def count(piece: Piece) -> tuple[np.ndarray, np.ndarray]:
        values = table.cells(piece.of(level.rows), piece.spread(feature))
        starts = offsets(piece.length)
        is_left = values <= piece.spread(pivot.astype(values.dtype))
        low = np.maximum.reduceat(np.where(is_left, values, -np.inf), starts)
        return low, np.add.reduceat([is_left, np.isnan(values)], starts, axis=1, dtype=np.intp)

    low, counts = np.full(len(node), -np.inf), np.zeros((2, len(node)), np.intp)
    for piece, (own_low, own) in zip(
        pieces, level.training.threads.map(count, pieces), strict=True
    ):
        low[piece.ranges] = np.maximum(low[piece.ranges], own_low)
        counts[:, piece.ranges] += own
    return low + 0, *counts
