"""Other programs' trees and boosters, with `fit` and `predict` on pandas frames."""

import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np

from benchmarks import require
from benchmarks.contenders.boosters import with_categories
from benchmarks.contenders.classic_peers import weka_command

TARGET_SPREAD = 1000  # Weka prints three decimals, so it gets targets with this deviation


class DefaultLightgbm:
    """With its defaults, and text as categories."""

    def __init__(self, task: str, seed: int) -> None:
        self._task, self._seed = task, seed

    def fit(self, X: Any, y: np.ndarray) -> Self:
        kind = getattr(require("lightgbm"), f"LGBM{self._task}")
        self._model = kind(random_state=self._seed, n_jobs=1, verbosity=-1).fit(
            with_categories(X), y
        )
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._model.predict(with_categories(X))


class WekaM5P:
    """With its defaults. It is trained when it is asked to predict, in one run of Weka."""

    def fit(self, X: Any, y: np.ndarray) -> Self:
        self._X, self._y = X, y
        return self

    def predict(self, X: Any) -> np.ndarray:
        both, scale = require("pandas").concat([self._X, X]), TARGET_SPREAD / self._y.std()
        header, rows = _arff(both, np.append(self._y * scale, np.zeros(len(X))))
        command, n_training = [*weka_command("M5P"), "-p", "0"], len(self._y)
        with TemporaryDirectory() as folder:
            for flag, own in (("-t", rows[:n_training]), ("-T", rows[n_training:])):
                path = Path(folder, f"{len(command)}.arff")
                path.write_text("\n".join(header + own), encoding="ascii")
                command += [flag, str(path)]
            finished = subprocess.run(command, capture_output=True, text=True)
        found = re.findall(r"^ *\d+ +0 +(\S+)", finished.stdout, re.MULTILINE)
        if len(found) != len(X):
            raise RuntimeError(finished.stderr.strip() or "Weka did not predict every row")
        return np.array(found, np.float64) / scale


def _arff(X: Any, y: np.ndarray) -> tuple[list[str], list[str]]:
    header, columns = ["@relation table"], []
    for at, (_, column) in enumerate(X.items()):
        kind, values = "numeric", column
        if column.dtype.kind not in "fiu":
            values, levels = column.factorize()
            kind = f"{{{','.join(map(str, range(len(levels))))}}}"
        header.append(f"@attribute x{at} {kind}")
        columns.append(np.where(column.isna(), "?", np.asarray(values).astype(str)))
    rows = [",".join(row) for row in zip(*columns, y.astype(str), strict=True)]
    return [*header, "@attribute y numeric", "@data"], rows


class YdfObliqueCart:
    """YDF's CART with sparse oblique splits on standardised columns, pruned in its own way."""

    def __init__(self, task: str, seed: int) -> None:
        self._task, self._seed = task, seed

    def fit(self, X: Any, y: np.ndarray) -> Self:
        ydf = require("ydf")
        learner = ydf.CartLearner(
            label="target",
            task=ydf.Task.CLASSIFICATION if self._task == "Classifier" else ydf.Task.REGRESSION,
            split_axis="SPARSE_OBLIQUE",
            sparse_oblique_normalization="STANDARD_DEVIATION",
            random_seed=self._seed,
            num_threads=1,
        )
        self._model = learner.train(_ydf_columns(X) | {"target": y}, verbose=0)
        return self

    def predict(self, X: Any) -> np.ndarray:
        if self._task == "Classifier":
            return self._model.predict_class(_ydf_columns(X)).astype(np.intp)
        return self._model.predict(_ydf_columns(X))

    def get_n_leaves(self) -> int:
        return (self._model.num_nodes() + 1) // 2


def _ydf_columns(X: Any) -> dict[str, np.ndarray]:
    """Empty text is YDF's missing category."""
    return {
        f"x{at}": column.to_numpy(np.float32)
        if column.dtype.kind in "fiub"
        else column.astype(object).fillna("").to_numpy(str)
        for at, (_, column) in enumerate(X.items())
    }
