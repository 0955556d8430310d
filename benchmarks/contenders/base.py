"""What every contender is given, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.gpu import Gpu
from benchmarks.results import Measurement
from benchmarks.tables.synthetic import Table

BIN_SAMPLE_ROWS = 100_000  # ample for 256 bins, and quicker than LightGBM's default of twice that


@dataclass(frozen=True)
class Setup:
    max_depth: int | None
    threads: int
    gpu: Gpu | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    algorithm: str = "cart"


class Entrant:
    """Trains one tree. Raises UnavailableError, at any point, if it cannot take part."""

    uses_gpu = False

    def __init__(self, setup: Setup) -> None:
        self.setup = setup


class SelfTimed(Entrant, ABC):
    """Has no fit and predict to call, as a slow peer or an export. It says what its work took."""

    @abstractmethod
    def measure(self, table: Table, folder: Path) -> Measurement:
        """`folder` is empty, and is removed afterwards."""


class Contender(Entrant, ABC):
    in_process = True  # False: `fit` runs another program, and returns no model
    warm_up_rows: int | None = 2_000  # enough to load and compile its code; None is all rows

    @abstractmethod
    def fit(self, X: Any, y: Any, classes: int | None) -> Any:
        """Return a model. Includes any binning or conversion of the input."""

    def warm_up(self, X: Any, y: Any, classes: int | None) -> None:
        self.fit(X, y, classes)

    def predict(self, model: Any, X: Any) -> Any:
        return model.predict(X)

    def predict_proba(self, model: Any, X: Any) -> Any:
        return model.predict_proba(X)

    def apply(self, model: Any, X: Any) -> Any:
        """Return a small, non-negative number for each row's leaf."""
        return model.apply(X)

    def forest_leaves(self, model: Any) -> int:
        return int(sum(each.get_n_leaves() for each in np.ravel(model.estimators_)))
