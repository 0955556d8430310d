from contextvars import ContextVar

import pytest
from distributed import Client, LocalCluster, get_worker

from gputree.backends import switch
from gputree.backends.cuda import shard
from gputree.distributed.cluster import LOOPBACK


@pytest.fixture(scope="package")
def cluster():
    """Three workers in this process. Messages still cross loopback, pickled."""
    with LocalCluster(
        n_workers=3, threads_per_worker=1, processes=False, memory_limit=0, **LOOPBACK
    ) as started:
        yield started


@pytest.fixture
def client(cluster):
    with Client(cluster, direct_to_workers=True) as connected:
        yield connected


@pytest.fixture
def gpus(device, client):
    """Lets two of the three workers find the device; returns the shards that they make."""
    without, resolve, made = min(client.nthreads()), switch.resolve_backend, []

    def on_worker(requested, n_cells, on_device=False):
        if requested != "auto":
            return resolve(requested, n_cells, on_device)
        return "numpy" if get_worker().address == without else "cuda"

    def make(*arguments):
        made.append(shard.CudaShard(*arguments))
        return made[-1]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(switch, "_chosen_device", ContextVar("device", default=device))
        patch.setattr(switch, "resolve_backend", on_worker)
        patch.setattr("gputree.backends.cuda.backend.CudaShard", make)
        yield made
