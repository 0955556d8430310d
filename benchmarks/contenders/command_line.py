"""gputree from a shell: start Python, read the file, train, score, save and print."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks import REPOSITORY
from benchmarks.contenders.base import Contender, Setup


class GputreeCommandLine(Contender):
    in_process = False

    def fit(self, X: Any, y: Any, classes: int | None) -> None:
        train(["-m", "gputree"], X, y, self.setup)


def train(program: list[str], table: Path, target: str, setup: Setup) -> str:
    """Return what the command wrote to standard error."""
    command = [sys.executable, *program, "train", str(table), "--target", target]
    command += ["-o", str(table.with_suffix(".model")), "--jobs", str(setup.threads)]
    if setup.max_depth is not None:
        command += ["--max-depth", str(setup.max_depth)]
    finished = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    if finished.returncode:
        raise RuntimeError(finished.stderr.strip())
    return finished.stderr
