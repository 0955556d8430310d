"""Everything that is timed, by name. Each imports an optional library only when it runs."""

from typing import Any

from benchmarks import require
from benchmarks.contenders.base import Contender
from benchmarks.contenders.boosters import Lightgbm, Xgboost, XgboostGpu
from benchmarks.contenders.command_line import GputreeCommandLine
from benchmarks.contenders.estimators import (
    GputreeCuda,
    GputreeNumpy,
    GputreePruned,
    ScikitLearn,
    ScikitLearnCapped,
    ScikitLearnOneHot,
)


class Numba(Contender):
    def fit(self, X: Any, y: Any, classes: int | None) -> Any:
        trees = require("benchmarks.contenders.numba_tree")
        return trees.HistogramTree(self.setup.max_depth, self.setup.threads).fit(X, y, classes)


CONTENDERS: dict[str, type[Contender]] = {
    "gputree-numpy": GputreeNumpy,
    "gputree-cuda": GputreeCuda,
    "gputree-1se": GputreePruned,
    "gputree-cli": GputreeCommandLine,
    "scikit-learn": ScikitLearn,
    "scikit-learn-one-hot": ScikitLearnOneHot,
    "scikit-learn-capped": ScikitLearnCapped,
    "numba": Numba,
    "xgboost": Xgboost,
    "xgboost-gpu": XgboostGpu,
    "lightgbm": Lightgbm,
}
