"""Launching kernels/linear/projections.cu."""

from dataclasses import replace

import numpy as np

from gputree.arrays import DeviceArray
from gputree.backends.cuda.encode import bin_table, code_stride_of
from gputree.backends.cuda.groups import edited_records, tiles_of
from gputree.backends.cuda.keys import values_of
from gputree.backends.cuda.runtime import Runtime
from gputree.backends.cuda.state import Level, Training
from gputree.backends.cuda.table import DeviceTable, upload_terms
from gputree.engine.problem import Features
from gputree.engine.protocols.linear import Projections, score_to_beat


def project(
    level: Level, projections: Projections, projected: DeviceArray
) -> tuple[Training, Level]:
    """Write these nodes' projections. Return a training and a level that search only those."""
    training, runtime = level.training, level.training.runtime
    node, feature, coefficient, centre, scale = projections
    tiles, n_directions = tiles_of(level, node)[0], projected.shape[1]
    frames = runtime.struct("Frame", centre.size, origin=centre.ravel(), scale=scale.ravel())
    runtime.launch(
        "project",
        tiles.shape[0],
        *(training.table.cells, training.table.shape, level.nodes.rows, tiles),
        *(
            *upload_terms(runtime, feature, coefficient),
            runtime.upload(frames),
            n_directions,
            projected,
        ),
    )
    small = runtime.upload(np.intersect1d(runtime.download(level.small), node).astype(np.int32))
    large = level.large[np.isin(level.large["node"], node)]

    runtime = Runtime(runtime.device, replace(runtime.variant, cell=projected.dtype))
    shape = training.table.shape.copy()
    shape["row_stride"], shape["n_features"] = n_directions, n_directions
    shape["feature_stride"], shape["roles"], shape["code_stride"] = (
        1,
        0,
        code_stride_of(n_directions),
    )
    table, edges, codes = DeviceTable(projected, shape, {}), training.edges, training.codes
    if len(large):
        edges, codes = bin_table(runtime, table, training.tuning.max_bins)
    features = Features.plain(np.zeros(n_directions, np.intp))
    own = replace(
        training,
        runtime=runtime,
        table=table,
        edges=edges,
        codes=codes,
        features=features,
        moves_codes=False,
        second_histogram={},
    )
    return own, replace(level, small=small, large=large)


def raise_score_to_beat(level: Level, node: np.ndarray, factor: float, extra: np.ndarray) -> None:
    with edited_records(level) as records:
        records["score"][node] = score_to_beat(records["score"][node], factor, extra)


def count_sides(
    level: Level, node: np.ndarray, feature: np.ndarray, pivot: np.ndarray
) -> tuple[np.ndarray, ...]:
    runtime, table, tiles = level.training.runtime, level.training.table, tiles_of(level, node)[0]
    splits = runtime.upload(runtime.struct("Split", len(node), pivot=pivot, feature=feature))
    counts = runtime.filled(0, "SideCounts", len(node))
    runtime.launch(
        "count_sides",
        tiles.shape[0],
        table.cells,
        table.shape,
        level.nodes.rows,
        tiles,
        splits,
        counts,
    )
    found = runtime.download(counts)
    return (
        values_of(found["low"].astype(runtime.types["Key"])),
        found["left_rows"],
        found["missing_rows"],
    )
