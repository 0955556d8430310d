"""The kernels compile for real GPUs, and every launch is held to its kernel's signature."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from joblib import cpu_count

from gputree.backends.cuda.runtime import Runtime
from gputree.backends.cuda.source import KERNEL_DIR, Variant, kernel_files, signatures
from gputree.engine.protocols.core import LARGE_NODE
from tests.backends.cuda.nvrtc import compile_kernels, faults
from tests.conftest import require
from tests.executor import CARDS

F4, F8 = np.dtype(np.float32), np.dtype(np.float64)
VARIANTS = {
    "two-classes": Variant(F4),
    "float32-regression": Variant(F4, F8, classes=0),
    "forest": Variant(F4, classes=1, weighted=True, whole_weights=True),
    "finer-bins": Variant(F8, n_bins=4096),
    "weighted-entropy": Variant(F8, np.dtype(np.int32), classes=1, logarithmic=True, weighted=True),
    "sparse-outputs": Variant(F4, F8, classes=0, logarithmic=True, multi_output=True, sparse=True),
    "regression": Variant(np.dtype(np.int64), F8, classes=0, constrained=True),
}
BUILDS = [
    *((variant, "sm_90") for variant in VARIANTS),
    ("finer-bins", "sm_75"),  # the widest cells and the most bins, on the smallest card
    ("regression", "sm_80"),
    ("forest", "sm_86"),
    ("two-classes", "sm_120"),
]
# Launch bounds are tuned on these. Elsewhere, some versions of NVRTC spill a few registers.
TUNED, UNTUNED_SPILL_BYTES = ("sm_80", "sm_90"), 16
FILES = kernel_files()


@pytest.fixture(scope="module")
def nvrtc():
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()
    except Exception as error:
        require(f"NVRTC is not available: {error}")
    return nvrtc


@pytest.mark.parametrize("file", FILES)
def test_nvrtc_compiles_within_the_limits_of_every_card(nvrtc, file):
    def faults_of(build):
        variant, architecture = build
        source = VARIANTS[variant].source(file)
        kernels = compile_kernels(nvrtc, source, architecture)
        assert kernels.keys() == {name for name, each in signatures().items() if each.file == file}
        # Unless the source asks which card it is for, one build speaks for all of them.
        cards = [architecture] if "__CUDA_ARCH__" in source else CARDS
        found = faults(kernels, cards, 0 if architecture in TUNED else UNTUNED_SPILL_BYTES)
        return [f"{variant} for {architecture}: {each}" for each in found]

    with ThreadPoolExecutor(cpu_count()) as pool:
        found = [fault for own in pool.map(faults_of, BUILDS) for fault in own]
    assert not found, "\n".join(found)


def test_a_kernel_beyond_a_cards_limits_is_found(nvrtc):
    source = """extern "C" __global__ void __launch_bounds__(64, 20) greedy(int* out) {
        __shared__ int cells[1024];
        cells[threadIdx.x] = *out;
        __syncthreads();
        *out = cells[*out];
    }"""
    kernels = compile_kernels(nvrtc, source, "sm_90")
    assert list(faults(kernels, ["sm_90", "sm_120"])) == []
    assert list(faults(kernels, ["sm_75"])) == [
        "greedy asks for 1,280 threads, and sm_75 has 1,024",
        "greedy asks for 20 blocks, and sm_75 has 16",
        "greedy asks for 81,920 shared_bytes, and sm_75 has 65,536",
    ]


def test_every_kernel_has_a_readable_signature():
    declared = sum((KERNEL_DIR / file).read_text().count("__global__") for file in FILES)
    assert len(signatures()) == declared


def test_the_large_node_record_is_the_growers():
    assert Variant(F4).types["LargeNode"] == LARGE_NODE


def test_launch_arguments_are_checked(executor):
    runtime = Runtime(executor, Variant(F4))
    nodes, records = runtime.empty("Node", 1), runtime.empty("Record", 1)
    for arguments, message in [
        ((nodes, 1), "takes 3 arguments"),
        ((records, 1, records), "nodes as Node"),
        ((np.zeros(1, nodes.dtype), 1, records), "nodes as Node"),
        ((nodes, 1.0, records), "n_nodes as int"),
    ]:
        with pytest.raises(TypeError, match=message):
            runtime.launch("record", 1, *arguments)
    with pytest.raises(OverflowError):
        runtime.launch("record", 1, nodes, 2**31, records)
    runtime.launch("record", 0, nodes, 0, records)
    assert not executor.launches
