"""The results of earlier checks, kept beside CuPy's compiled kernels.

A result is the name of an empty file. So no process can read one half written, and a pass in one
process cannot overwrite a failure in another.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path


class StoredResult:
    def __init__(self, subject: str) -> None:
        folder = os.path.expanduser(os.environ.get("CUPY_CACHE_DIR", "~/.cupy/kernel_cache"))
        name = hashlib.sha256(subject.encode()).hexdigest()[:24]
        self.passed = Path(folder, "gputree", f"{name}.passed")
        self.failed = self.passed.with_suffix(".failed")

    def read(self) -> bool | None:
        """Whether the check passed; None if it has not run."""
        if os.path.exists(self.failed):
            return False
        return os.path.exists(self.passed) or None

    def write(self, has_passed: bool) -> None:
        with suppress(OSError):  # with nowhere to write, each process checks for itself
            self.passed.parent.mkdir(parents=True, exist_ok=True)
            (self.passed if has_passed else self.failed).touch()
