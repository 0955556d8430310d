"""The CUDA primitives, bound to the backend protocol."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gputree.backends.cuda import columns, levels, search
from gputree.backends.cuda.device import Device, DeviceArray
from gputree.backends.cuda.encode import encode, histogram_bytes
from gputree.backends.cuda.histogram import Histograms, histogram
from gputree.backends.cuda.predict import predict
from gputree.backends.cuda.state import Candidates, Level, Training
from gputree.backends.protocol import Batch, Column, Grown, Problem
from gputree.tree import Tree


class CudaBackend:
    name = "cuda"

    def __init__(self, device: Device) -> None:
        self.device = device

    def borrow(self, array: Any) -> DeviceArray:
        borrowed = self.device.borrow(array)
        if borrowed.dtype.kind not in "biuf":
            raise TypeError(f"A device array must hold real numbers, not {borrowed.dtype}.")
        return borrowed

    def to_host(self, array: DeviceArray) -> np.ndarray:
        """Copy the memory that the array spans, and view it with the array's own strides."""
        if array.strides is None:
            host = np.empty(array.shape, array.dtype)
            self.device.copy_out(host, array.address)
            return host
        size = array.dtype.itemsize
        reach = [(n - 1) * step for n, step in zip(array.shape, array.strides, strict=True)]
        before = -sum(min(each, 0) for each in reach)
        span = np.empty(sum(map(abs, reach)) + 1, array.dtype)
        self.device.copy_out(span, array.address - before * size)
        strides = [step * size for step in array.strides]
        return np.ndarray(array.shape, array.dtype, span, before * size, strides)

    def read_column(self, column: DeviceArray) -> Column:
        return columns.read_column(self.device, column)

    def read_classes(self, column: DeviceArray) -> tuple[np.ndarray, DeviceArray]:
        return columns.read_classes(self.device, column)

    @contextmanager
    def encode(self, problem: Problem) -> Iterator["CudaWorkspace"]:
        yield CudaWorkspace(encode(self.device, problem))

    def predict(self, tree: Tree, table: Any, outputs: np.ndarray | None) -> Any:
        return predict(self.device, tree, table, outputs)


class CudaWorkspace:
    def __init__(self, training: Training) -> None:
        self.training, self.tuning = training, training.tuning
        self.histogram_bytes = histogram_bytes(
            training.runtime, training.n_features, training.criterion.n_channels
        )
        self._records: list[DeviceArray] = []
        self._statistics: list[DeviceArray] = []

    def root(self) -> Level:
        nodes = levels.root_nodes(self.training)
        self._root = nodes.records
        return levels.summarise(self.training, nodes, None)

    def histogram(self, level: Level, batch: Batch, parents: Histograms | None) -> Histograms:
        return histogram(self.training, level, batch, parents)

    def scan(self, level: Level, batch: Batch, histograms: Histograms) -> search.LiveBins:
        return search.scan(self.training, level, histograms)

    def refine(
        self, level: Level, batch: Batch, histograms: Histograms, live: search.LiveBins
    ) -> Candidates:
        return search.refine(self.training, level, batch, histograms, live)

    def small_nodes(self, level: Level) -> Iterator[Candidates]:
        return search.small_nodes(self.training, level)

    def reduce(self, level: Level, candidates: Candidates) -> None:
        search.reduce(self.training, level, self._root, candidates)

    def partition(self, level: Level) -> Level | None:
        children = levels.partition(self.training, level)
        self._records.append(levels.record(self.training, level.nodes))
        self._statistics.append(level.statistics)
        return children and levels.summarise(self.training, children, level)

    def grown(self) -> Grown:
        records = self._download(self._records)
        fields = ("feature", "low", "high", "missing_seen", "n_rows")
        return Grown(*(records[name] for name in fields), self._download(self._statistics))  # type: ignore[call-arg]

    def _download(self, parts: list[DeviceArray]) -> np.ndarray:
        host = np.empty((sum(part.shape[0] for part in parts), *parts[0].shape[1:]), parts[0].dtype)
        first = 0
        for part in parts:
            self.training.runtime.download(part, host[first : first + part.shape[0]])
            first += part.shape[0]
        return host
