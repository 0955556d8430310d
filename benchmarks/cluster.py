"""Training on Dask: `python -m benchmarks.cluster`. Every cluster is local, on loopback."""

import argparse
import math
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

from benchmarks import REPOSITORY, UnavailableError, require
from benchmarks.cluster_traffic import estimate, metered
from benchmarks.record import describe_environment, usable_cores, write_json
from benchmarks.tables import synthetic
from gputree import DecisionTreeClassifier
from gputree.distributed.cluster import LOOPBACK

COLUMNS, DEPTH, PARTITION_ROWS = 28, 8, 250_000
ROW_BYTES = 4 * COLUMNS
TIMES_THE_LIMIT, LIMITED_WORKERS = 3, 12
MIB = 2**20


@contextmanager
def cluster(n_workers: int, memory_limit: int = 0) -> Iterator[Client]:
    with (
        LocalCluster(
            n_workers=n_workers, threads_per_worker=1, memory_limit=memory_limit, **LOOPBACK
        ) as started,
        Client(started, direct_to_workers=True) as client,
    ):
        yield client


def _partition(rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    table = synthetic.continuous(rows, COLUMNS, seed)
    return table.X.copy(), table.y.copy()  # without the held-out rows behind them


def table(rows: int) -> tuple[da.Array, da.Array]:
    """Made on the workers."""
    n_parts = max(math.ceil(rows / PARTITION_ROWS), 2 * LIMITED_WORKERS)
    size = math.ceil(rows / n_parts)
    parts = [dask.delayed(_partition, nout=2)(size, seed) for seed in range(n_parts)]
    X = da.concatenate([da.from_delayed(own, (size, COLUMNS), np.float32) for own, _ in parts])
    return X, da.concatenate([da.from_delayed(own, (size,), np.int32) for _, own in parts])


def fit_gputree(client: Client, X: da.Array, y: da.Array) -> Any:
    return DecisionTreeClassifier(max_depth=DEPTH, backend="numba").fit(X, y)


def fit_xgboost(client: Client, X: da.Array, y: da.Array) -> Any:
    """Set up as in contenders/boosters.py."""
    xgboost = require("xgboost.dask")
    parameters = {
        "objective": "reg:squarederror",
        "tree_method": "hist",
        "learning_rate": 1,
        "reg_lambda": 0,
        "base_score": 0,
        "max_depth": DEPTH,
    }
    tracker = require("xgboost.collective").Config(tracker_host_ip=LOOPBACK["host"])
    matrix = xgboost.DaskDMatrix(client, X, y)
    return xgboost.train(client, parameters, matrix, num_boost_round=1, coll_cfg=tracker)


def _timed(fit: Callable[..., Any], client: Client, rows: int, runs: int) -> tuple[dict, Any]:
    """The table is in the workers' memory, and they have imported what the fit needs."""
    fit(client, *table(24_000))
    data = dask.persist(*table(rows))
    wait(data)
    seconds, cpu = [], []
    for _ in range(runs):
        before = time.perf_counter(), time.process_time(), *client.run(time.process_time).values()
        model = fit(client, *data)
        after = time.perf_counter(), time.process_time(), *client.run(time.process_time).values()
        seconds.append(after[0] - before[0])
        cpu.append(np.subtract(after, before)[1:])
    own_cpu, *worker_cpu = np.median(cpu, axis=0).tolist()
    return {
        "fit_seconds": statistics.median(seconds),
        "runs": seconds,
        "client_and_scheduler_cpu_seconds": own_cpu,
        "worker_cpu_seconds": worker_cpu,
    }, model


def speed(rows: int, runs: int) -> dict[str, Any]:
    found: dict[str, Any] = {"rows": rows, "columns": COLUMNS, "max_depth": DEPTH}
    with cluster(1) as client:
        found["one_worker"], alone = _timed(fit_gputree, client, rows, runs)
    with cluster(2) as client:
        found["two_workers"], model = _timed(fit_gputree, client, rows, runs)
        with metered() as found["traffic"]:
            fit_gputree(client, *table(rows))
        try:
            found["xgboost_two_workers"], _ = _timed(fit_xgboost, client, rows, runs)
        except UnavailableError as reason:
            found["skipped"] = str(reason)
    found["identical_trees"] = model.tree_ == alone.tree_
    return found


def _peak_bytes() -> int:
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) << 10


def beyond_memory(limit: int, times: float) -> dict[str, Any]:
    """Dask kills a worker at 95% of its limit, which would end the fit with an error."""
    X, y = table(math.ceil(times * limit / ROW_BYTES))
    with cluster(LIMITED_WORKERS, limit) as client:
        start = time.perf_counter()
        model = fit_gputree(client, X, y)
        seconds, peaks = time.perf_counter() - start, client.run(_peak_bytes)
    return {
        "rows": int(model.tree_.n_node_samples[0]),
        "table_bytes": X.nbytes,
        "workers": LIMITED_WORKERS,
        "memory_limit_bytes": limit,
        "worker_peak_bytes": max(peaks.values()),
        "seconds_with_making_the_table": seconds,
        "leaves": model.get_n_leaves(),
    }


def report(record: dict[str, Any]) -> Iterator[str]:
    found = record["speed"]
    own = found["two_workers"]["fit_seconds"]
    yield f"{found['rows']:,} x {COLUMNS} at depth {DEPTH}; two workers: {own:.2f} s"
    for name, target in (("one_worker", 1.5), ("xgboost_two_workers", 2)):
        if seconds := found.get(name, {}).get("fit_seconds"):
            yield f"{name}: {seconds:.2f} s, {seconds / own:.2f}x as long (target {target}x)"
    yield f"Identical trees: {found['identical_trees']}"
    yield "Depth  messages  with the client, MiB  between workers, MiB  live cells"
    for each in found["traffic"]:
        yield (
            f"{each['depth']!s:>5}  {each['messages']:8}  {each['client_bytes'] / MIB:20.2f}  "
            f"{each['peer_bytes'] / MIB:20.2f}  {each['live_cells']:10,}"
        )
    if large := record.get("beyond_memory"):
        limit = large["memory_limit_bytes"]
        yield (
            f"A table {large['table_bytes'] / limit:.1f}x a worker's limit of {limit // MIB} MiB "
            f"trained on {large['workers']} workers, whose peak was "
            f"{large['worker_peak_bytes'] // MIB} MiB."
        )
    for each in record["estimates"]:
        yield (
            f"ESTIMATE, not measured, for {each['rows']:,} rows on {each['gpus']} GPUs: "
            f"{each['client_bytes'] / MIB:,.0f} MiB with the client and "
            f"{each['peer_bytes'] / MIB:,.0f} MiB between workers; "
            f"{each['network_seconds']:.2f} s on the network, and "
            f"{each['live_cell_thread_seconds_per_worker']:.1f} thread-seconds of each worker's "
            "CPU for live bins."
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster", description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument(
        "--memory-limit", type=int, default=1024, metavar="MIB", help="0 skips the large table"
    )
    parser.add_argument("--times-the-limit", type=float, default=TIMES_THE_LIMIT)
    parser.add_argument(
        "--output", type=Path, default=REPOSITORY / "benchmarks" / "results" / "cluster.json"
    )
    options = parser.parse_args()
    record = describe_environment(usable_cores(), None)
    record["versions"] |= {name: metadata.version(name) for name in ("dask", "distributed")}
    record["speed"] = found = speed(options.rows, options.runs)
    record["estimates"] = [
        estimate(found["traffic"], found["rows"], 2, 10**9, gpus) for gpus in (8, 64)
    ]
    write_json(options.output, record)
    if options.memory_limit:
        record["beyond_memory"] = beyond_memory(options.memory_limit * MIB, options.times_the_limit)
        write_json(options.output, record)
    print(*report(record), sep="\n")


if __name__ == "__main__":
    main()
