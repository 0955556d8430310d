"""Runs steps, each in its own process and under a time limit."""

import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import REPOSITORY

KEPT_CHARACTERS = 3_000
POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Step:
    name: str
    command: Sequence[str]
    limit_seconds: float
    findings: Path | None = None  # JSON that the command writes
    skip_reason: str | None = None
    is_timed: bool = True  # neighbours that time nothing run side by side


class Finished(NamedTuple):
    name: str
    outcome: dict[str, Any]
    output: str = ""


def run_steps(steps: Iterable[Step], total_seconds: float) -> Iterator[Finished]:
    """Yield each step as it ends, whatever became of the steps before it."""
    deadline = time.monotonic() + total_seconds
    for _, together in groupby(steps, lambda step: step.is_timed and step.name):
        with ExitStack() as stack:
            running = []
            for step in together:
                if step.skip_reason:
                    yield Finished(step.name, {"status": "skipped", "reason": step.skip_reason})
                elif time.monotonic() >= deadline:
                    reason = "no time was left to start it"
                    yield Finished(step.name, {"status": "timed out", "reason": reason})
                else:
                    running.append(_Running(step, deadline, stack))
            while running:
                time.sleep(POLL_SECONDS)
                for each in [each for each in running if each.is_over()]:
                    running.remove(each)
                    yield each.finish()


class _Running:
    def __init__(self, step: Step, deadline: float, stack: ExitStack) -> None:
        self._step, self._start = step, time.monotonic()
        self._deadline = min(deadline, self._start + step.limit_seconds)
        self._log = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._process = subprocess.Popen(
            step.command,
            cwd=REPOSITORY,
            env=os.environ | {"PYTHONUNBUFFERED": "1"},
            stdout=self._log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        stack.callback(self._stop)

    def is_over(self) -> bool:
        return self._process.poll() is not None or time.monotonic() >= self._deadline

    def finish(self) -> Finished:
        status = {None: "timed out", 0: "passed"}.get(self._process.returncode, "failed")
        self._stop()
        self._log.seek(0)
        output = self._log.read().decode(errors="replace").strip()
        outcome = {"status": status, "seconds": round(time.monotonic() - self._start, 1)}
        findings = self._step.findings
        if findings and findings.exists():
            outcome |= json.loads(findings.read_text())
        if status != "passed" or not findings:
            outcome["output"] = output[-KEPT_CHARACTERS:]
        return Finished(self._step.name, outcome, output)

    def _stop(self) -> None:
        with suppress(ProcessLookupError):  # children left behind would slow the next step
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
