"""Finding the cluster to grow on, or starting one on this machine."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gputree.backends import switch
from gputree.backends.gpus import describe_devices

try:
    from dask.system import CPU_COUNT
    from distributed import Client, LocalCluster, get_client
    from distributed.system import MEMORY_LIMIT
except ImportError as error:
    raise ImportError(
        "Training on Dask needs the dask and distributed packages. From the gputree source "
        'folder, run pip install ".[dask]".'
    ) from error

LOOPBACK: dict[str, Any] = {
    "host": "127.0.0.1",
    "protocol": "tcp",
    # The scheduler serves its status even with no dashboard, by default on a fixed port.
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
}


@contextmanager
def current_client() -> Iterator[Client]:
    """Yield the user's client, or else that of a temporary cluster inside this process.

    Workers in new processes would run the user's script again.
    """
    try:
        client = get_client()
    except ValueError:
        client = None
    if client is not None:
        yield client
        return
    with (
        LocalCluster(processes=False, memory_limit=0, **LOOPBACK) as cluster,
        Client(cluster) as client,
    ):
        yield client


@contextmanager
def local_processes() -> Iterator[Client]:
    """A worker for each GPU, sharing cores and memory evenly; without any, as Dask chooses."""
    gpus = _visible_gpus()
    sizes = {"n_workers": 0, "threads_per_worker": 1} if gpus else {}
    with LocalCluster(**sizes, **LOOPBACK) as cluster:
        for at, gpu in enumerate(gpus):
            options = cluster.new_spec["options"] | {
                "env": {"CUDA_VISIBLE_DEVICES": gpu},
                "nthreads": max((CPU_COUNT + at) // len(gpus), 1),  # these add up to all cores
                "memory_limit": MEMORY_LIMIT // len(gpus),
            }
            cluster.worker_spec[at] = cluster.new_spec | {"options": options}
        cluster.scale(len(cluster.worker_spec))
        with Client(cluster, direct_to_workers=True) as client:
            client.wait_for_workers(len(cluster.worker_spec), timeout=120)
            yield client


def _visible_gpus() -> list[str]:
    if switch.gpu_problem():
        return []
    count, listed = len(describe_devices()), os.environ.get("CUDA_VISIBLE_DEVICES")
    return listed.split(",")[:count] if listed else list(map(str, range(count)))
