"""The kernels compile for real GPUs, and every launch is held to its kernel's signature."""

import re

import numpy as np
import pytest

from gputree.backends.cuda.device import COMPILE_OPTIONS
from gputree.backends.cuda.runtime import Runtime
from gputree.backends.cuda.source import KERNEL_DIR, Variant, signatures
from gputree.backends.protocol import LARGE_NODE
from tests.conftest import require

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
FILES = sorted(path.name for path in KERNEL_DIR.glob("*.cu"))


@pytest.fixture(scope="module")
def nvrtc():
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()
    except Exception as error:
        require(f"NVRTC is not available: {error}")
    return nvrtc


@pytest.mark.parametrize(
    ("variant", "architecture"),
    [*((name, "sm_90") for name in VARIANTS), ("two-classes", "sm_80"), ("regression", "sm_80")],
)
@pytest.mark.parametrize("file", FILES)
def test_nvrtc_compiles_without_spilling_registers(nvrtc, file, variant, architecture):
    _, program = nvrtc.nvrtcCreateProgram(
        VARIANTS[variant].source(file).encode(), b"k.cu", 0, [], []
    )
    options = [*COMPILE_OPTIONS, "-ftz=true", f"-arch={architecture}"]  # CuPy adds the last two
    options += ["--ptxas-options=-v", "--no-cache"]  # a cached result has no report
    (status,) = nvrtc.nvrtcCompileProgram(
        program, len(options), [each.encode() for each in options]
    )
    log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
    nvrtc.nvrtcGetProgramLog(program, log)
    assert status == 0, log.decode()
    reports = re.findall(
        r"properties for (\w+)\s.*?(\d+) bytes spill stores", log.decode(), re.DOTALL
    )
    assert reports
    assert [report for report in reports if report[1] != "0"] == []
    cubin = b" " * nvrtc.nvrtcGetCUBINSize(program)[1]
    nvrtc.nvrtcGetCUBIN(program, cubin)
    nvrtc.nvrtcDestroyProgram(program)
    assert all(name.encode() in cubin for name, each in signatures().items() if each.file == file)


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
