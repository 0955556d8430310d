"""Compiling a source as CuPy would, with no GPU, and reading what its kernels need."""

import re
from typing import NamedTuple

from gputree.backends.cuda.device import COMPILE_OPTIONS
from tests.executor import CARDS
from tests.executor.cards import Card

CUPY_OPTIONS = ("-ftz=true", "--device-as-default-execution-space")  # cupy/cuda/compiler.py
REPORT = re.compile(r"entry function '(\w+)'.*?(\d+) bytes spill stores.*?(Used [^\n]*)", re.DOTALL)
BOUNDS = re.compile(r"\.entry (\w+)\([^{]*?\.maxntid (\d+)[^{]*?(?:\.minnctapersm (\d+)\s*)?\{")


class Kernel(NamedTuple):
    spilled_bytes: int
    needs: Card  # for as many blocks as its launch bounds ask for, without dynamic shared memory


def compile_kernels(nvrtc, source, architecture):
    options = [*COMPILE_OPTIONS, *CUPY_OPTIONS, f"-arch={architecture}", "--ptxas-options=-v"]
    if nvrtc.nvrtcVersion()[1:] >= (12, 9):
        options.append("--no-cache")  # a cached result has no report
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"k.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])

    def read(get_size, get_text):
        text = bytearray(get_size(program)[1])
        get_text(program, text)
        return text.decode()

    log = read(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
    assert status == 0, log
    ptx = read(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)
    nvrtc.nvrtcDestroyProgram(program)

    bounds = {name: (int(size), int(least or 1)) for name, size, least in BOUNDS.findall(ptx)}
    kernels = {}
    for name, spilled, used in REPORT.findall(log):
        threads, blocks = bounds[name]
        shared = sum(map(int, re.findall(r"(\d+) bytes smem", used)))
        kernels[name] = Kernel(int(spilled), Card(threads * blocks, blocks, shared * blocks))
    return kernels


def faults(kernels, architectures, max_spilled_bytes=0):
    for name, (spilled_bytes, needs) in kernels.items():
        if spilled_bytes > max_spilled_bytes:
            yield f"{name} spills {spilled_bytes} bytes of registers"
        for card in architectures:
            for what, needed, limit in zip(Card._fields, needs, CARDS[card], strict=True):
                if needed > limit:
                    yield f"{name} asks for {needed:,} {what}, and {card} has {limit:,}"
