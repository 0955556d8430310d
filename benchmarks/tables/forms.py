"""Puts a table into the form that a case starts from. None of this is timed."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks import require
from benchmarks.cases import Form
from benchmarks.gpu import Gpu

TARGET_COLUMN = "target"


def in_form(form: Form, X: Any, y: np.ndarray, gpu: Gpu | None, file_stem: Path) -> tuple[Any, Any]:
    """Return features and targets; for a file, its path and the name of the target column."""
    if form == "numpy":
        return X, y
    if form == "sparse":
        return sparse.csr_array(X), y
    if form == "device":
        assert gpu is not None
        return gpu.put(X), gpu.put(y)
    pd = require("pandas")
    frame = X
    if isinstance(X, np.ndarray):
        frame = pd.DataFrame(X, columns=[f"x{index}" for index in range(X.shape[1])], copy=True)
    if form == "pandas":
        return frame, pd.Series(y, frame.index)
    path = file_stem.with_suffix(f".{form}")
    table = require("pyarrow").table(frame.assign(**{TARGET_COLUMN: y}))
    writer = require(f"pyarrow.{form}")
    (writer.write_csv if form == "csv" else writer.write_table)(table, path)
    return path, TARGET_COLUMN
