"""The executor computes what CUDA would, and catches each fault that it claims to."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.executor import CompileError, CpuDevice, KernelFault, missing_tool, sanitizer_environment

pytestmark = pytest.mark.skipif(
    missing_tool() is not None and os.environ.get("CI") != "true", reason=str(missing_tool())
)

SOURCE = Path(__file__).with_name("toy_kernels.cu").read_text()


def run(device, kernel, *arguments, blocks=1, threads=64, shared=0):
    values = tuple(
        np.uint64(device.borrow(argument).address) if hasattr(argument, "get") else argument
        for argument in arguments
    )
    device.compile(SOURCE, kernel)(blocks, threads, shared, values)


def sums_correctly(device):
    values = np.random.default_rng(0).integers(2**40, size=1000)
    total = device.put(np.zeros(1, np.uint64))
    run(device, "sum", total, device.put(values), np.int32(1000), blocks=4, threads=256)
    return total.get()[0] == values.sum()


@pytest.mark.parametrize("portable_fibers", [False, True])
def test_reduction_before_and_after_a_crash(portable_fibers):
    device = CpuDevice(portable_fibers=portable_fibers)
    assert sums_correctly(device)
    with pytest.raises(KernelFault, match="invalid access"):
        run(device, "write_global", np.uint64(0), np.int32(0))
    assert sums_correctly(device)
    assert device.launches == {"sum": 2, "write_global": 1}


def test_removed_barrier_changes_the_result():
    barrier = "__syncthreads();  // sums are ready"
    assert not sums_correctly(CpuDevice(edit=lambda source: source.replace(barrier, "")))


def test_structs_and_floats_pass_by_value():
    device = CpuDevice()
    affine = np.array([(3, 0.1)], np.dtype([("offset", "i1"), ("scale", "f8")], align=True))
    values = device.put(np.arange(5.0))
    run(device, "transform", values, affine, np.float32(0.5), threads=5)
    np.testing.assert_array_equal(values.get(), np.arange(5.0) * 0.1 + 3 + 0.5)


@pytest.mark.parametrize("width", [8, 32])
def test_warp_operations(width):
    device = CpuDevice()
    out = device.put(np.zeros((7, 32)))
    run(device, "warp_operations", out, np.int32(width))
    lane = np.arange(32)
    start = lane - lane % width
    expected = [
        -(start + 9 % width),
        np.where(lane - 3 >= start, lane - 3, lane) + 0.5,
        np.where(lane + 3 < start + width, lane + 3, lane) + 0.1,
        np.where(lane ^ 9 < start + width, lane ^ 9, lane) << 40,
        np.full(32, 0xCCCCCCCC),
        15 << (lane // 4 * 4),
        np.full(32, 5),
    ]
    np.testing.assert_array_equal(out.get(), expected)


def test_rounding_up_to_float():
    device = CpuDevice()
    values = device.put(np.array([1.0, 1 + 2.0**-40, -1 - 2.0**-40, 1e300, -1e300, 1e-300]))
    out = device.put(np.zeros(6, np.float32))
    run(device, "round_up", out, values, threads=6)
    assert out.get().tolist() == [1, 1 + 2.0**-23, -1, np.inf, np.finfo("f4").min, 2.0**-149]


def test_order_is_shuffled_by_the_seed():
    def arrivals(seed):
        device = CpuDevice(seed=seed)
        order, count = device.put(np.zeros(1024, np.int32)), device.put(np.zeros(1, np.int32))
        run(device, "arrival_order", order, count, blocks=8, threads=128)
        return order.get()

    order = arrivals(1)
    assert sorted(order) == list(range(1024))
    assert order.tolist() == arrivals(1).tolist() != arrivals(2).tolist()
    blocks, warps, lanes = order[::128], order[::32].reshape(8, 4), order[:32]
    assert all((np.diff(level) < 0).any() for level in (blocks, warps, lanes))


def test_fresh_memory_is_poisoned():
    device = CpuDevice()
    out = device.put(np.zeros(6, np.int32))
    run(device, "read_fresh_shared", out, blocks=3, threads=1, shared=4)
    address, _owner = device.allocate(8)
    fresh = np.zeros(2, np.int32)
    device.copy_out(fresh, address)
    assert (np.abs([*out.get(), *fresh]) > 2**24).all()


@pytest.mark.parametrize(
    ("kernel", "operand", "message"),
    [
        ("write_global", 5, "past the end of an allocation of 20 bytes"),
        ("write_global", -1, "before the start of an allocation"),
        ("read_global", 8, "byte 32 of an allocation of 20 bytes"),
        ("write_dynamic", 5, "past the end of dynamic shared"),
        ("write_dynamic", -1, "before the start of dynamic shared"),
        ("write_dynamic", 100, "byte 400 of dynamic shared"),
        ("write_static", 5, "out of bounds"),
        ("too_much_static", 0, "static shared memory"),
        ("read_vector", 1, "misaligned"),
        ("divide", 0, "division by zero"),
        ("split_barrier", 32, "divergent barrier"),
        ("split_barrier", 5, "divergent warp"),
        ("exit_before_barrier", 5, "exited"),
        ("exit_before_shuffle", 5, "exited"),
        ("barrier_against_ballot", 5, "divergent warp"),
        ("shuffle_with_mask", 1, "full mask"),
        ("shuffle_with_width", 3, "width 3"),
        ("spin", 1, "deadlock"),
    ],
)
def test_fault_is_raised_and_survived(kernel, operand, message):
    device = CpuDevice(hang_seconds=0.1)
    cells = device.put(np.zeros(5, np.int32))
    with pytest.raises(KernelFault, match=message):
        run(device, kernel, cells, np.int32(operand), shared=20)
    assert sums_correctly(device)


@pytest.mark.parametrize(
    "shape", [(0, 32, 0), (2**31, 32, 0), (1, 0, 0), (1, 288, 0), (1, 32, 99 * 1024 + 1)]
)
def test_launch_limits(shape):
    with pytest.raises(ValueError, match="outside"):
        CpuDevice().compile(SOURCE, "sum")(*shape, (np.uint64(0), np.uint64(0), np.int32(0)))


@pytest.mark.parametrize("rest", [(), (0,), (np.int64(0),), (np.float32(0),), (np.int32(0),) * 2])
def test_arguments_must_match_the_signature(rest):
    with pytest.raises(TypeError, match="argument"):
        run(CpuDevice(), "write_global", np.uint64(0), *rest)


def test_compile_errors():
    with pytest.raises(CompileError, match="no kernel named absent"):
        CpuDevice().compile(SOURCE, "absent")
    with pytest.raises(CompileError, match="atomicAdd"):
        CpuDevice().compile('extern "C" __global__ void f(long long* p) { atomicAdd(p, 1); }', "f")


def test_memory_is_counted_bounded_and_freed():
    device = CpuDevice(memory_bytes=100)
    address, owner = device.allocate(60)
    with pytest.raises(MemoryError):
        device.allocate(41)
    device.fill(address, 7, 60)
    device.copy_in(address + 58, np.array([1, 2], np.uint8))
    tail = np.zeros(3, np.uint8)
    device.copy_out(tail, address + 57)
    assert tail.tolist() == [7, 1, 2]
    assert (device.free_bytes(), device.bytes_in, device.bytes_out, device.syncs) == (40, 2, 3, 1)
    for outside in (address - 1, address + 58):
        with pytest.raises(KernelFault, match="outside"):
            device.copy_in(outside, tail)
    del owner
    assert (device.free_bytes(), device.peak_bytes) == (100, 60)
    with pytest.raises(KernelFault, match="outside"):
        device.copy_out(tail, address)
    with pytest.raises(KernelFault, match="freed"):
        run(device, "write_global", np.uint64(address), np.int32(0))


def test_user_arrays_keep_their_layout_and_stay_on_the_device():
    device = CpuDevice()
    table = np.arange(12.0).reshape(3, 4)
    layouts = [(table, None), (table.T, (1, 4)), (table[::-1, ::2], (-4, 2)), (table[:0], None)]
    for host, strides in layouts:
        array = device.put(host)
        assert device.borrow(array).strides == strides
        np.testing.assert_array_equal(array.get(), host)
    lent = device.lend(device.borrow(device.put(table)), like=array)
    np.testing.assert_array_equal(lent.get(), table)
    with pytest.raises(TypeError):
        np.asarray(lent)


def test_sanitizer_sees_what_canaries_cannot():
    script = """
from tests.executor.test_executor import *
device = CpuDevice(sanitize=True)
with pytest.raises(KernelFault):
    run(device, "shuffle_with_mask", np.uint64(0), np.int32(1))
print(sums_correctly(device), flush=True)
run(device, "write_static_by_pointer", np.uint64(0), np.int32(5))
"""
    result = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | sanitizer_environment(),
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.stdout == "True\n", result.stderr
    assert "global-buffer-overflow" in result.stderr
