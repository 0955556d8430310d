"""Everything that is timed, by name. Each imports an optional library only when it runs."""

from typing import Any

from benchmarks import require
from benchmarks.contenders.base import Contender, Entrant
from benchmarks.contenders.boosters import Lightgbm, LightgbmLinear, Xgboost, XgboostGpu
from benchmarks.contenders.boosting_peers import (
    LightgbmBoosted,
    XgboostExact,
    XgboostGpuHist,
    XgboostHist,
)
from benchmarks.contenders.classic_peers import C50py, Chefboost, PypiChaid, WekaJ48
from benchmarks.contenders.command_line import GputreeCommandLine
from benchmarks.contenders.estimators import (
    CartAtDepth,
    CartByDepth,
    CartByLeaves,
    GputreeCuda,
    GputreeNumba,
    GputreeNumpy,
    GputreeOneThread,
    GputreePruned,
    OneDal,
    ScikitLearn,
    ScikitLearnCapped,
    ScikitLearnCart,
    ScikitLearnOneHot,
    ScikitLearnOrdinal,
)
from benchmarks.contenders.exports import EXPORT_CONTENDERS


class InexactNumba(Contender):
    def fit(self, X: Any, y: Any, classes: int | None) -> Any:
        trees = require("benchmarks.contenders.numba_tree")
        return trees.HistogramTree(self.setup.max_depth, self.setup.threads).fit(X, y, classes)


CONTENDERS: dict[str, type[Entrant]] = {
    "gputree-numba": GputreeNumba,
    "gputree-1-thread": GputreeOneThread,
    "gputree-numpy": GputreeNumpy,
    "gputree-cuda": GputreeCuda,
    "gputree-1se": GputreePruned,
    "gputree-cli": GputreeCommandLine,
    "cart-at-depth": CartAtDepth,
    "cart-by-leaves": CartByLeaves,
    "cart-by-depth": CartByDepth,
    "scikit-learn": ScikitLearn,
    "scikit-learn-cart": ScikitLearnCart,
    "scikit-learn-ordinal": ScikitLearnOrdinal,
    "scikit-learn-one-hot": ScikitLearnOneHot,
    "scikit-learn-capped": ScikitLearnCapped,
    "onedal": OneDal,
    "inexact-numba": InexactNumba,
    "xgboost": Xgboost,
    "xgboost-gpu": XgboostGpu,
    "xgboost-hist": XgboostHist,
    "xgboost-exact": XgboostExact,
    "xgboost-gpu-hist": XgboostGpuHist,
    "lightgbm": Lightgbm,
    "lightgbm-boosted": LightgbmBoosted,
    "lightgbm-linear": LightgbmLinear,
    "weka-j48": WekaJ48,
    "c50py": C50py,
    "chefboost": Chefboost,
    "pypi-chaid": PypiChaid,
    **EXPORT_CONTENDERS,
}
PEERS = {name for name in CONTENDERS if not name.startswith(("gputree-", "cart-", "export-"))}
