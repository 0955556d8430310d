"""Where a fit's time goes on the GPU, beside the least that memory bandwidth allows."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cases import Case
from benchmarks.contenders.base import Setup
from benchmarks.contenders.estimators import GputreeCuda
from benchmarks.gpu import Gpu
from benchmarks.gpu_check.timed_device import TimedDevice
from benchmarks.record import usable_cores
from benchmarks.report import format_table
from benchmarks.runner import case_table
from benchmarks.tables.forms import in_form
from benchmarks.timing import settled_seconds, timed
from gputree.backends.switch import use_device
from gputree.export.fitted import fitted_trees


def profile(gpu: Gpu, case: Case) -> dict[str, Any]:
    bandwidth = gpu.copy_bandwidth()
    table = case_table(case.table, case.rows, case.columns)
    X, y = in_form(case.form, table.X, table.y, gpu, Path())
    setup = Setup(case.max_depth, usable_cores(), gpu, case.parameters, case.algorithm)
    fit = partial(GputreeCuda(setup).fit, X, y, table.classes)
    with use_device(gpu.device):
        fit()
        fit_seconds, _ = settled_seconds(fit, timed(fit, gpu)[0], gpu, brief=True)
    timed_device = TimedDevice(gpu)
    with use_device(timed_device):
        fit()
        timed_device.reset()
        traced_seconds, model = timed(fit, gpu)
    launches, trees = timed_device.launch_seconds(), fitted_trees(model)
    row_levels = sum(int(tree.n_node_samples[~tree.is_leaf].sum()) for tree in trees)
    columns_read = (
        np.ravel(model.estimators_)[0].max_features_ if case.trees > 1 else table.X.shape[1]
    )
    # The input once, as float32, then a byte for each cell at each level that its row reaches.
    floor_bytes = 4 * table.X.size + columns_read * row_levels
    return {
        "case": case.name,
        "rows": case.rows,
        "max_depth": case.max_depth,
        "depth": max(tree.max_depth for tree in trees),
        "mean_leaf_depth": row_levels / sum(int(tree.n_node_samples[0]) for tree in trees),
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
        f"{profile['case']}, {profile['rows']:,} rows, depth {profile['depth']}: {times}\n"
        f"{profile['launches']} launches, {profile['syncs']} syncs, {profile['copies_in']} copies"
        f" in; a copy moves {profile['copy_bytes_per_second'] / 1e9:.0f} GB/s\n"
    ) + format_table([("  kernel", "launches", "ms", "longest ms", "x floor"), *rows])
