"""Launching kernels/hoeffding/stream_histogram.cu."""

import numpy as np

from gputree.backends.cuda.device import Device
from gputree.backends.cuda.runtime import Runtime
from gputree.backends.cuda.source import Variant
from gputree.backends.cuda.table import upload_table
from gputree.engine.protocols.hoeffding import Additions, RoutedRows, first_level_places, n_places


def stream_histogram(device: Device, rows: RoutedRows) -> Additions:
    """Count on the device, which holds only the histograms that these rows reach."""
    runtime = Runtime(device, Variant(rows.table.dtype))
    reached, slot = np.unique(rows.slot, return_inverse=True)
    size = n_places(rows.n_levels) * rows.n_classes
    first_level = np.where(rows.n_levels > 0, first_level_places(rows.n_levels), -1)
    table, sums = (
        upload_table(runtime, rows.table, {}),
        runtime.filled(0, "i64", len(reached), size),
    )
    runtime.launch_threads(
        "stream_histogram",
        rows.table.size,
        *(table.cells, table.shape, runtime.upload(rows.edges[reached])),
        *(runtime.upload(each.astype(np.int32)) for each in (first_level, slot, rows.label)),
        *(runtime.upload(rows.amount), rows.n_classes, size, sums),
    )
    found = runtime.download(sums)
    histogram, cell = found.nonzero()
    return Additions(reached[histogram] * size + cell, found[histogram, cell])
