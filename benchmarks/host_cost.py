"""What the CUDA backend costs on the host, counted on the CPU executor: it needs no GPU.

Launches, waits and bytes copied are the same on a GPU. The time excludes every device call.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import gputree
from benchmarks.gpu import RehearsalGpu
from benchmarks.record import describe_environment, write_json
from benchmarks.tables import synthetic
from gputree.backends.switch import use_device


class CountingDevice:
    def __init__(self, device: Any) -> None:
        self._device, self.counts = device, Counter[str]()
        device._release = self._counted("release", device._release)  # runs when an array is dropped

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._device, name)
        return self._counted(name, found) if callable(found) else found

    def _counted(self, name: str, call: Callable[..., Any]) -> Callable[..., Any]:
        def counted(*arguments: Any) -> Any:
            start = time.process_time()
            result = call(*arguments)
            self.counts.update({name: 1, "device_seconds": time.process_time() - start})
            if name in ("copy_in", "copy_out"):
                self.counts[f"{name}_bytes"] += arguments[name == "copy_in"].nbytes
            return self._counted("launch", result) if name == "compile" else result

        return counted


def measure(rows: int, columns: int) -> dict[str, Any]:
    """A regression tree at full depth, which has a leaf for each row."""
    gpu, table = RehearsalGpu(), synthetic.regression(rows, columns)
    device, model = CountingDevice(gpu.device), gputree.DecisionTreeRegressor(backend="cuda")
    with use_device(device):
        model.fit(gpu.put(table.X[:2000]), gpu.put(table.y[:2000]))
        X, y = gpu.put(table.X), gpu.put(table.y)
        device.counts.clear()
        start = time.process_time()
        model.fit(X, y)
        seconds = time.process_time() - start
    counts, levels = device.counts, model.get_depth() + 1
    return {
        "rows": rows,
        "columns": columns,
        "nodes": model.tree_.node_count,
        "levels": levels,
        "host_seconds": round(seconds - counts["device_seconds"], 4),
        "launches_per_level": round(counts["launch"] / levels, 1),
        "waits_per_level": round(counts["copy_out"] / levels, 1),
        "bytes_to_device_per_level": counts["copy_in_bytes"] // levels,
        "bytes_to_host": counts["copy_out_bytes"],
        "tree_bytes": model.tree_.nbytes,
    }


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.host_cost", description=__doc__)
    parser.add_argument("--rows", type=int, default=510_000)
    parser.add_argument("--columns", type=int, default=2)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    options = parser.parse_args(arguments)
    found = measure(options.rows, options.columns)
    print(*(f"{name}: {value:,}" for name, value in found.items()), sep="\n")
    if options.json:
        write_json(options.json, {"environment": describe_environment(1, None)} | found)


if __name__ == "__main__":
    main()
