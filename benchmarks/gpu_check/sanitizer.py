"""Runs the workload plainly, and under each of compute-sanitizer's tools."""

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

from benchmarks.record import usable_cores

TOOLS = {
    # CuPy raises on an API call that really failed; the rest are probes for optional features.
    "memcheck": ("--report-api-errors", "no"),
    "racecheck": (),
    "initcheck": (),
    "synccheck": (),
}
RACECHECK_PARTS = 4  # it takes four times as long as the others
KEPT_CHARACTERS = 2_000


def sanitizer_runs(rehearse: bool) -> Iterator[dict[str, Any]]:
    workload = [sys.executable, "-m", "benchmarks.gpu_check.workload", *["--rehearse"] * rehearse]

    def in_parts(n_parts: int) -> list[list[str]]:
        return [[*workload, "--part", str(at), str(n_parts)] for at in range(n_parts)]

    # This only fills the cache of kernels: compiling is slow in one process, and under a tool.
    list(_side_by_side([("compile", part) for part in in_parts(max(usable_cores() // 2, 1))]))
    commands = [("plain", workload)]
    if program := None if rehearse else _find_sanitizer():
        common = ["--error-exitcode", "1", "--print-limit", "5"]
        commands += [
            (tool, [program, "--tool", tool, *common, *options, *part])
            for tool, options in TOOLS.items()
            for part in in_parts(RACECHECK_PARTS if tool == "racecheck" else 1)
        ]
    else:
        reason = "needs a real GPU" if rehearse else "compute-sanitizer was not found"
        yield from ({"tool": tool, "status": "skipped", "output": reason} for tool in TOOLS)
    yield from _side_by_side(commands)


def _side_by_side(commands: list[tuple[str, list[str]]]) -> Iterator[dict[str, Any]]:
    with ThreadPoolExecutor(len(commands)) as pool:  # nothing here is timed, so they share the GPU
        runs = [pool.submit(_run, *each) for each in commands]
        yield from (run.result() for run in as_completed(runs))


def _find_sanitizer() -> str | None:
    toolkits = [os.environ[name] for name in ("CUDA_HOME", "CUDA_PATH") if name in os.environ]
    folders = [*os.get_exec_path(), *(os.path.join(toolkit, "bin") for toolkit in toolkits)]
    return shutil.which("compute-sanitizer", path=os.pathsep.join(folders))


def _run(tool: str, command: list[str]) -> dict[str, Any]:
    start = time.perf_counter()
    finished = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    output = finished.stdout.strip()
    summary = "".join(re.findall(r"\w+ SUMMARY: .*", output)[-1:])
    # Hazards that racecheck ranks as warnings count too.
    passed = finished.returncode == 0 and not re.search("[1-9]", summary)
    if passed:
        output = summary or output
    elif len(output) > 2 * KEPT_CHARACTERS:  # the first finding, and how it ended
        output = f"{output[:KEPT_CHARACTERS]}\n...\n{output[-KEPT_CHARACTERS:]}"
    return {
        "tool": tool,
        "status": "passed" if passed else "failed",
        "seconds": time.perf_counter() - start,
        "output": output,
    }
