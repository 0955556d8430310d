"""gputree from a shell: start Python, read the file, train, score and print."""

import subprocess
import sys
from typing import Any

from benchmarks import REPOSITORY
from benchmarks.contenders.base import Contender


class GputreeCommandLine(Contender):
    in_process = False

    def fit(self, X: Any, y: Any, classes: int | None) -> None:
        command = [sys.executable, "-m", "gputree", "train", str(X), "--target", y]
        command += ["--jobs", str(self.setup.threads)]
        if self.setup.max_depth is not None:
            command += ["--max-depth", str(self.setup.max_depth)]
        finished = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
        if finished.returncode:
            raise RuntimeError(finished.stderr.strip())
