"""A pytest plugin that skips the tests which import a package that the GPU machine lacks."""

from typing import Any

import pytest

# The backends need none of these. Any other failed import is a fault, and stays an error.
MAY_BE_ABSENT = {
    "cloudpickle",
    "dask",
    "distributed",
    "duckdb",
    "hatchling",
    "matplotlib",
    "numba",
    "onnx",
    "onnxruntime",
    "pandas",
    "polars",
    "python_calamine",
    "sqlglot",
    "xlsxwriter",
}


def pytest_exception_interact(node: Any, call: pytest.CallInfo[Any], report: Any) -> None:
    """For a file, or for a folder whose conftest.py cannot be loaded."""
    if call.when != "collect":
        return
    error: BaseException | None = call.excinfo.value if call.excinfo else None
    while error is not None and not isinstance(error, ModuleNotFoundError):
        error = error.__cause__
    if error is not None and error.name in MAY_BE_ABSENT:
        report.outcome = "skipped"
        report.longrepr = (str(node.path), 0, f"Skipped: {node.nodeid} needs {error.name}")
