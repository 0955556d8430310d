"""Launching kernels/core/columns.cu, for targets and weights that are already on the device."""

import numpy as np

from gputree.arrays import DeviceArray, as_cells
from gputree.backends.cuda.device import Device
from gputree.backends.cuda.keys import values_of
from gputree.backends.cuda.runtime import Runtime, blocks_for
from gputree.backends.cuda.source import Variant
from gputree.engine.problem import MAX_CLASSES, label_type, too_many_classes
from gputree.engine.protocols.backend import Column

SET_SLOTS = 8 * MAX_CLASSES  # room for every thread to add a label before it sees the limit
MAX_BLOCKS = 1024


def _arguments(column: DeviceArray) -> tuple[DeviceArray, int, int]:
    return as_cells(column), column.strides[0] if column.strides else 1, column.shape[0]


def _blocks(column: DeviceArray) -> int:
    return min(blocks_for(column.shape[0], 256), MAX_BLOCKS)


def read_column(device: Device, column: DeviceArray) -> Column:
    runtime = Runtime(device, Variant(as_cells(column).dtype))
    values, extremes = runtime.empty("double", column.shape[0], 1), runtime.filled(0, "u64", 2)
    runtime.launch("read_column", _blocks(column), *_arguments(column), values, extremes)
    inverted_lowest, highest = runtime.download(extremes)
    return Column(values, *values_of(np.array([~inverted_lowest, highest])))


def read_classes(device: Device, column: DeviceArray) -> tuple[np.ndarray, DeviceArray]:
    cell = as_cells(column).dtype
    runtime = Runtime(device, Variant(cell))
    n_labels, labels = runtime.filled(0, "int", 1), runtime.empty("Cell", MAX_CLASSES)
    runtime.launch(
        "find_labels",
        _blocks(column),
        *(*_arguments(column), SET_SLOTS, MAX_CLASSES),
        *(runtime.filled(0, "u64", SET_SLOTS + 1), n_labels, labels),
    )
    n_classes = int(runtime.download(n_labels)[0])
    if n_classes > MAX_CLASSES:
        raise too_many_classes()
    classes = np.sort(runtime.download(labels, np.empty(n_classes, cell)))

    runtime = Runtime(device, Variant(cell, label_type(n_classes)))
    numbers = runtime.empty("Target", column.shape[0], 1)
    runtime.launch_threads(
        "number_labels",
        column.shape[0],
        *_arguments(column),
        runtime.upload(classes),
        n_classes,
        numbers,
    )
    return classes.view(column.dtype), numbers
