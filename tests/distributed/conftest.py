import pytest
from distributed import Client, LocalCluster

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
