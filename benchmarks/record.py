"""The JSON record of a run: what it ran on, with nothing that identifies the machine."""

import json
import os
import platform
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import gputree
from benchmarks import REPOSITORY
from benchmarks.gpu import Gpu

# XGBoost and CuPy are published under several names.
PACKAGES = (
    *("numpy", "scikit-learn", "scikit-learn-intelex", "numba", "lightgbm", "pandas", "pyarrow"),
    *("c50py", "chefboost", "CHAID"),
    *("xgboost", "xgboost-cpu", "xgboost-cu12", "xgboost-cu13", "cupy-cuda12x", "cupy-cuda13x"),
)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def describe_environment(threads: int, gpu: Gpu | None) -> dict[str, Any]:
    versions = {"python": platform.python_version(), "gputree": gputree.__version__}
    for package in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return {
        "date": datetime.now(UTC).date().isoformat(),
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": _cpu_name(),
        "threads": threads,
        "device": gpu.device.name if gpu else None,
        "versions": versions,
    }


def write_json(path: Path, record: dict[str, Any]) -> None:
    """Replace the file in one move, so that a killed process leaves the last good version."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(path.name + ".part")
    unfinished.write_text(_without_folders(json.dumps(record, indent=1, default=asdict)) + "\n")
    unfinished.replace(path)


def kept_entries(
    path: Path, key: str, header: dict[str, Any], rerun: Collection[str]
) -> list[dict[str, Any]]:
    """A record's entries for the cases that were not run again.

    They carry what differed in their own header, so as not to pass for today's.
    """
    if not path.exists():
        return []
    record = json.loads(path.read_text())
    label = {name: record[name] for name in header if record[name] != header[name]}
    return [label | entry for entry in record[key] if entry["case"] not in rerun]


def _without_folders(json_text: str) -> str:
    """Error messages name files. Keep only the file's name, or its path in the repository."""
    relative = json_text.replace(f"{REPOSITORY}/", "").replace(str(REPOSITORY), ".")
    return re.sub(r"(?:(?<=\\n)|(?<![\w/]))/(?:[\w.+@-]+/)+", "", relative)


def _cpu_name() -> str:
    with suppress(OSError, IndexError):
        return re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    return platform.processor()
