"""Runs steps one after another, each in its own process and under a time limit."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks import REPOSITORY

KEPT_CHARACTERS = 3_000


@dataclass(frozen=True)
class Step:
    name: str
    command: Sequence[str]
    limit_seconds: float
    findings: Path | None = None  # JSON that the command writes
    skip_reason: str | None = None


def run_steps(
    steps: Iterable[Step], total_seconds: float, log_folder: Path
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each step's name and outcome, whatever became of the steps before it."""
    deadline = time.monotonic() + total_seconds
    for step in steps:
        limit = min(step.limit_seconds, deadline - time.monotonic())
        if step.skip_reason:
            yield step.name, {"status": "skipped", "reason": step.skip_reason}
        elif limit <= 0:
            yield step.name, {"status": "timed out", "reason": "no time was left to start it"}
        else:
            yield step.name, _run(step, limit, log_folder / f"{step.name}.log")


def _run(step: Step, limit_seconds: float, log: Path) -> dict[str, Any]:
    start = time.monotonic()
    with log.open("w") as stream:
        process = subprocess.Popen(
            step.command,
            cwd=REPOSITORY,
            env=os.environ | {"PYTHONUNBUFFERED": "1"},
            stdout=stream,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        status = "passed" if process.wait(limit_seconds) == 0 else "failed"
    except subprocess.TimeoutExpired:
        status = "timed out"
    finally:
        with suppress(ProcessLookupError):  # children left behind would slow the next step
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    output = log.read_text(errors="replace").strip()
    print(output)
    outcome: dict[str, Any] = {"status": status, "seconds": round(time.monotonic() - start, 1)}
    if step.findings and step.findings.exists():
        outcome |= json.loads(step.findings.read_text())
    if status != "passed" or not step.findings:
        outcome["output"] = output[-KEPT_CHARACTERS:]
    return outcome
