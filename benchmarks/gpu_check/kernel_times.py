"""Where a fit's time goes on the GPU, beside the least that memory bandwidth allows."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import gputree
from benchmarks import datasets
from benchmarks.gpu import Gpu
from benchmarks.gpu_check.timed_device import TimedDevice
from benchmarks.report import format_table
from benchmarks.timing import settled_seconds, timed
from gputree.backends.switch import use_device


def profiles(gpu: Gpu, rows: int) -> Iterator[dict[str, Any]]:
    bandwidth = gpu.copy_bandwidth()
    table = datasets.continuous(rows)
    X, y = gpu.put(table.X), gpu.put(table.y)
    timed_device = TimedDevice(gpu)
    for max_depth in (8, None):
        model = gputree.DecisionTreeClassifier(max_depth=max_depth, backend="cuda")
        fit = partial(model.fit, X, y)
        with use_device(gpu.device):
            fit()
            fit_seconds, _ = settled_seconds(fit, timed(fit, gpu)[0], gpu)
        with use_device(timed_device):
            fit()
            timed_device.reset()
            traced_seconds, _ = timed(fit, gpu)
        launches = timed_device.launch_seconds()
        tree = model.tree_
        mean_leaf_depth = float(tree.n_node_samples[~tree.is_leaf].sum() / rows)
        # The input once, then a byte for each cell at each level that its row reaches.
        floor_bytes = table.X.nbytes + table.X.size * mean_leaf_depth
        yield {
            "rows": rows,
            "max_depth": max_depth,
            "depth": int(model.get_depth()),
            "mean_leaf_depth": mean_leaf_depth,
            "copy_bytes_per_second": bandwidth,
            "floor_seconds": floor_bytes / bandwidth,
            "fit_seconds": fit_seconds,
            # Events slow the host down, so all that follows comes from a fit of its own.
            "traced_fit_seconds": traced_seconds,
            "host_seconds": traced_seconds - timed_device.sync_seconds,
            "kernel_seconds": sum(map(sum, launches.values())),
            "launches": sum(map(len, launches.values())),
            "syncs": timed_device.syncs,
            "copies_in": timed_device.copies_in,
            "kernels": {
                kernel: {"launches": len(times), "seconds": sum(times), "longest": max(times)}
                for kernel, times in sorted(launches.items(), key=lambda item: -sum(item[1]))
            },
        }


def format_profile(profile: dict[str, Any]) -> str:
    times = ", ".join(
        f"{name} {1000 * profile[f'{name}_seconds']:.2f} ms"
        for name in ("fit", "floor", "traced_fit", "kernel", "host")
    )
    rows = [
        (
            f"  {kernel}",
            str(figures["launches"]),
            f"{1000 * figures['seconds']:.2f}",
            f"{1000 * figures['longest']:.2f}",
            f"{figures['seconds'] / profile['floor_seconds']:.2f}",
        )
        for kernel, figures in profile["kernels"].items()
    ]
    return (
        f"{profile['rows']:,} rows, depth {profile['depth']}: {times}\n"
        f"{profile['launches']} launches, {profile['syncs']} syncs, {profile['copies_in']} copies"
        f" in; a copy moves {profile['copy_bytes_per_second'] / 1e9:.0f} GB/s\n"
    ) + format_table([("  kernel", "launches", "ms", "longest ms", "x floor"), *rows])
