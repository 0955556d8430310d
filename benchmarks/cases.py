"""What is trained: a table, a depth, the form the table arrives in, and who takes part."""

from dataclasses import dataclass
from typing import Literal

from benchmarks.datasets import FLIGHTS_TRAINING_ROWS

Form = Literal["numpy", "device", "pandas", "csv", "parquet"]

MILLION = 1_000_000
FEWEST_ROWS = 200

BACKENDS = ("gputree-numpy", "gputree-cuda")
ON_GPU = ("gputree-cuda", "xgboost-gpu")
# Without a depth limit the boosters keep gigabytes of histograms, and no target names them.
DEEP_GROWERS = (*BACKENDS, "scikit-learn", "numba")
EVERYONE = (*DEEP_GROWERS, "xgboost", "xgboost-gpu", "lightgbm")


@dataclass(frozen=True)
class Case:
    name: str
    table: str
    rows: int
    max_depth: int | None
    contenders: tuple[str, ...]
    form: Form = "numpy"
    columns: int | None = None  # None is the table's usual width

    def scaled_rows(self, scale: float) -> int:
        return max(round(self.rows * scale), FEWEST_ROWS)


# Cases that share a table are neighbours, so that it is generated once.
HOST_CASES = (
    Case("continuous-8", "continuous", MILLION, 8, EVERYONE),
    Case("continuous-full", "continuous", MILLION, None, DEEP_GROWERS),
    Case("pandas-8", "continuous", MILLION, 8, (*BACKENDS, "xgboost", "lightgbm"), "pandas"),
    Case("csv-8", "continuous", MILLION, 8, ("gputree-cli",), "csv"),
    Case("parquet-8", "continuous", MILLION, 8, ("gputree-cli",), "parquet"),
    Case("regression-8", "regression", MILLION, 8, EVERYONE),
    Case("regression-full", "regression", MILLION, None, DEEP_GROWERS),
    Case("flights-8", "flights", FLIGHTS_TRAINING_ROWS, 8, EVERYONE),
    Case("flights-full", "flights", FLIGHTS_TRAINING_ROWS, None, (*DEEP_GROWERS, "xgboost")),
    Case("skewed-8", "skewed", MILLION // 2, 8, EVERYONE),
    Case("few-valued-8", "few_valued", MILLION // 2, 8, EVERYONE),
    Case("wide-8", "wide", 50_000, 8, EVERYONE),
    Case("many-classes-8", "many_classes", MILLION // 2, 8, EVERYONE),
    Case("noise-8", "noise", MILLION, 8, EVERYONE),
    Case("tiny-full", "continuous", 500, None, DEEP_GROWERS, columns=30),
)

GPU_CASES = (
    Case("gpu-continuous-8", "continuous", 10 * MILLION, 8, ON_GPU, "device"),
    Case("gpu-continuous-full", "continuous", 10 * MILLION, None, ("gputree-cuda",), "device"),
    Case("gpu-from-host-8", "continuous", MILLION, 8, (*ON_GPU, "gputree-numpy", "scikit-learn")),
    Case("gpu-from-host-full", "continuous", MILLION, None, BACKENDS),
    Case("gpu-regression-8", "regression", 10 * MILLION, 8, ON_GPU, "device"),
    Case("gpu-regression-full", "regression", 10 * MILLION, None, ("gputree-cuda",), "device"),
    Case("gpu-skewed-8", "skewed", 4 * MILLION, 8, ON_GPU, "device"),
    Case("gpu-few-valued-8", "few_valued", 4 * MILLION, 8, ON_GPU, "device"),
    Case("gpu-wide-8", "wide", 200_000, 8, ON_GPU, "device"),
    Case("gpu-noise-8", "noise", 4 * MILLION, 8, ON_GPU, "device"),
    Case("gpu-many-classes-8", "many_classes", 4 * MILLION, 8, ON_GPU, "device"),
)

# On its own, because XGBoost launches kernels per node and may outlast any time limit.
XGBOOST_FULL_DEPTH = Case("gpu-xgboost-full", "continuous", 10 * MILLION, None, ON_GPU, "device")

# Small tables in host memory on both backends, to find where the GPU starts to win.
LADDER = tuple(
    Case(f"ladder-{rows}-{depth or 'full'}", "continuous", rows, depth, BACKENDS)
    for rows in (300, 1_000, 3_000, 10_000, 30_000, 100_000)
    for depth in (8, None)
)

ALL_CASES = (*HOST_CASES, *GPU_CASES, XGBOOST_FULL_DEPTH, *LADDER)
