"""What a GPU or compute-sanitizer would object to, as far as the executor can show it."""

import subprocess
import sys

import numpy as np
import pytest

from benchmarks import REPOSITORY
from benchmarks.gpu_check.shards import shards_agree
from gputree import DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier, tuning
from gputree.backends import switch
from gputree.backends.cuda.runtime import Runtime
from gputree.backends.cuda.source import Variant, signatures
from tests.conftest import open_device
from tests.executor import CpuDevice
from tests.executor.runtime import KernelFault


def test_unwritten_memory_can_be_kept_from_the_host(executor):
    executor.checks_copies = True
    runtime = Runtime(executor, Variant(np.dtype(np.float32)))
    assert not runtime.download(runtime.filled(0, "Output", 3))["shift"].any()
    with pytest.raises(KernelFault, match="unwritten"):
        runtime.download(runtime.empty("Output", 3))


def test_a_shard_answers_as_numpys_does(device):
    assert shards_agree(device, 3000)


def test_the_shard_check_runs_every_shard_kernel_and_copies_nothing_unwritten(executor):
    executor.checks_copies = True
    shards_agree(executor, 3000)
    kernels = {name for name, each in signatures().items() if each.file == "core/shard.cu"}
    assert kernels <= executor.launches.keys()


def test_random_cuts_stay_within_the_budget(executor):
    rng, budget = np.random.default_rng(0), 1 << 14
    X, y = rng.standard_normal((600, 48), np.float32), rng.integers(2, size=600)
    model = DecisionTreeClassifier(splitter="random", random_state=0, max_depth=9)
    expected = model.set_params(backend="numpy").fit(X, y).tree_
    sizes, allocate = [], executor.allocate
    on_device = executor.put(X)
    executor.allocate = lambda n_bytes: sizes.append(n_bytes) or allocate(n_bytes)
    with tuning.override(memory_budget=budget):
        assert model.set_params(backend="cuda").fit(on_device, y).tree_ == expected
    # Only the bins' edges and the cells' codes are larger.
    assert sorted(sizes)[-3] <= budget


def test_a_fit_asks_the_device_to_release_its_memory(executor):
    DecisionTreeClassifier(backend="cuda").fit(np.eye(4, dtype=np.float32), [0, 1, 0, 1])
    assert executor.releases == 1


@pytest.mark.gpu
def test_a_fit_gives_the_cards_memory_back(monkeypatch):
    device = open_device("gpu")
    monkeypatch.setattr(device, "_kept_bytes", 0)
    X = np.random.default_rng(0).random((200_000, 8), np.float32)
    DecisionTreeClassifier(backend="cuda", max_depth=4).fit(X, X[:, 0] > X[:, 1])
    assert device._pool.free_bytes() < X.nbytes // 4


@pytest.mark.gpu
def test_free_memory_is_what_another_allocator_will_give():
    device, limit = open_device("gpu"), 64 << 20
    import cupy

    pool = cupy.cuda.MemoryPool()
    pool.set_limit(size=limit)
    with cupy.cuda.using_allocator(pool.malloc):
        assert limit // 2 < device.free_bytes() <= limit


def test_large_copies_arrive_whole(device):
    runtime = Runtime(device, Variant(np.dtype(np.float32)))
    sent = np.random.default_rng(0).integers(256, size=(9 << 20) + 3, dtype=np.uint8)
    assert np.array_equal(runtime.download(runtime.upload(sent)), sent)


def test_a_level_of_many_branches_is_fetched_once(executor):
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(500, 5)).astype(np.float32), rng.integers(2, size=500)
    model = ID3Classifier(backend="cuda").fit(X, y)
    # The open nodes, their records, their sums, and their tables.
    assert executor.syncs <= 4 * (model.get_depth() + 1)


@pytest.mark.usefixtures("executor")
def test_the_least_shared_memory_is_enough():
    """Compute capability 7.5 has 64 KiB, which one feature's second histogram can fill."""
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((4000, 3)), rng.standard_normal(4000)
    expected = DecisionTreeRegressor(max_depth=1, backend="numpy").fit(X, y).tree_
    device = CpuDevice(shared_bytes=64 << 10)
    with switch.use_device(device), tuning.override(max_bins=8, small_node_rows=8):
        assert DecisionTreeRegressor(max_depth=1, backend="cuda").fit(X, y).tree_ == expected
    assert device.launches["subdivide"]


def test_a_folder_whose_fixtures_need_an_absent_package_is_skipped(tmp_path):
    (tmp_path / "cluster").mkdir()
    hidden = "import sys\nsys.modules['distributed'] = None\nimport distributed\n"
    (tmp_path / "cluster" / "conftest.py").write_text(hidden)
    for folder in (tmp_path, tmp_path / "cluster"):
        (folder / f"test_in_{folder.name}.py").write_text("def test_it(): pass\n")
    command = [sys.executable, "-m", "pytest", "-p", "benchmarks.gpu_check.absent_packages"]
    finished = subprocess.run([*command, tmp_path], cwd=REPOSITORY, capture_output=True, text=True)
    assert finished.returncode == 0
    assert "1 passed, 1 skipped" in finished.stdout
