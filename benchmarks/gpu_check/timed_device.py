"""A Device that passes everything on, and notes launches, copies and waits."""

import time
from collections import defaultdict
from typing import Any

import numpy as np

from benchmarks.gpu import Gpu
from gputree.backends.cuda.device import Launcher


class TimedDevice:
    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self.reset()

    def reset(self) -> None:
        self._marks: dict[str, list[tuple[Any, Any]]] = defaultdict(list)
        self.copies_in = 0
        self.syncs = 0
        self.sync_seconds = 0.0  # waiting for the device, then copying from it

    def __getattr__(self, name: str) -> Any:
        return getattr(self._gpu.device, name)

    def compile(self, source: str, kernel: str) -> Launcher:
        launch = self._gpu.device.compile(source, kernel)

        def timed_launch(*arguments: Any) -> None:
            start = self._gpu.mark()
            launch(*arguments)
            self._marks[kernel].append((start, self._gpu.mark()))

        return timed_launch

    def copy_in(self, address: int, host: np.ndarray) -> None:
        self.copies_in += 1
        self._gpu.device.copy_in(address, host)

    def copy_out(self, host: np.ndarray, address: int) -> None:
        start = time.perf_counter()
        self._gpu.device.copy_out(host, address)
        self.syncs += 1
        self.sync_seconds += time.perf_counter() - start

    def launch_seconds(self) -> dict[str, list[float]]:
        """Each kernel's launches. On an idle device, these include the host's time to launch."""
        return {
            kernel: [self._gpu.seconds_between(*pair) for pair in pairs]
            for kernel, pairs in self._marks.items()
        }
