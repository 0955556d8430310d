"""What is trained: a table, a depth, the form the table arrives in, and who takes part."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from benchmarks.flights import FLIGHTS_TRAINING_ROWS

Form = Literal["numpy", "device", "pandas", "sparse", "csv", "parquet"]

FORESTS = {"forest": "RandomForest", "extra-trees": "ExtraTrees"}
DEFAULT_TREES = 100
MILLION = 1_000_000
FEWEST_ROWS = 200

BACKENDS = ("gputree-numpy", "gputree-cuda")
ON_GPU = ("gputree-cuda", "xgboost-gpu")
# Without a depth limit the boosters keep gigabytes of histograms, and no target names them.
DEEP_GROWERS = (*BACKENDS, "scikit-learn", "numba")
EVERYONE = (*DEEP_GROWERS, "xgboost", "xgboost-gpu", "lightgbm")
EXACT = ("gputree-numpy", "scikit-learn")
PRUNED = ("gputree-numpy", "gputree-1se")
CART_OF_SAME_SIZE = ("cart-by-leaves", "cart-by-depth")
PYTHON_C45 = ("c50py", "chefboost")
FRAME_READERS = (*BACKENDS, "scikit-learn-one-hot", "scikit-learn-capped", "xgboost", "lightgbm")


@dataclass(frozen=True)
class Case:
    name: str
    table: str
    rows: int
    max_depth: int | None
    contenders: tuple[str, ...]
    form: Form = "numpy"
    columns: int | None = None  # None is the table's usual width
    parameters: Mapping[str, Any] = field(default_factory=dict)  # for the exact trees
    row_by_row: bool = False  # `predict` is timed on one row a call
    algorithm: Literal[
        "cart",
        "id3",
        "c45",
        "chaid",
        "oblique",
        "linear",
        "forest",
        "extra-trees",
        "incremental",
        "hoeffding",
    ] = "cart"
    predicted_rows: int | None = None  # `predict` is timed on this many training rows, or on all
    series: str | None = None  # shared by cases that differ only in their rows or trees

    @property
    def trees(self) -> int:
        return (
            self.parameters.get("n_estimators", DEFAULT_TREES) if self.algorithm in FORESTS else 1
        )

    def scaled_rows(self, scale: float) -> int:
        return max(round(self.rows * scale), FEWEST_ROWS)


def _option_case(name: str, table: str, max_depth: int | None, **parameters: Any) -> Case:
    """Narrow, so that all of these together take under a minute."""
    parameters["random_state"] = 0
    return Case(
        f"option-{name}", table, 100_000, max_depth, EXACT, columns=8, parameters=parameters
    )


OPTION_CASES = (
    _option_case("max-leaf-nodes", "continuous", None, max_leaf_nodes=256),
    # Forests use these two, with no limit on the depth.
    _option_case("max-features", "continuous", None, max_features="sqrt"),
    _option_case("random-splitter", "continuous", None, splitter="random"),
    _option_case("monotonic", "regression", 8, monotonic_cst=[1, 1, 1, 1, 0, 0, 0, 0]),
    _option_case("absolute-error", "regression", 8, criterion="absolute_error"),
    _option_case("poisson", "counts", 8, criterion="poisson"),
    _option_case("multi-output", "three_outputs", 8),
    replace(_option_case("sparse", "mostly_zeros", 8), form="sparse", columns=None),
)


def _classic_case(
    name: str, algorithm: Any, table: str, rows: int, *peers: str, **parameters: Any
) -> Case:
    contenders = ("gputree-numpy", *peers)
    return Case(name, table, rows, None, contenders, parameters=parameters, algorithm=algorithm)


CLASSIC_CASES = (
    *(
        _classic_case(f"classic-{algorithm}-{table}", algorithm, table, rows, *peers)
        for table, rows in (("continuous", MILLION), ("flights", FLIGHTS_TRAINING_ROWS))
        for algorithm, peers in {
            "c45": (),
            "id3": CART_OF_SAME_SIZE,
            "chaid": CART_OF_SAME_SIZE,
        }.items()
    ),
    _classic_case(
        "classic-chaid-1000-levels", "chaid", "many_levels", MILLION, categorical_features=[0]
    ),
)

# PyPI's CHAID has no Bonferroni adjustment, and these limits on size by default.
_AS_PYPI_CHAID = {"bonferroni": False, "min_samples_split": 30, "min_samples_leaf": 30}

# Run only when named. One whose name ends in a size is a subsample, since its peers are slow.
SLOW_PEER_CASES = (
    _classic_case("peers-j48-continuous-300k", "c45", "continuous", 300_000, "weka-j48"),
    _classic_case("peers-j48-flights", "c45", "flights", FLIGHTS_TRAINING_ROWS, "weka-j48"),
    _classic_case("peers-python-c45-continuous-100k", "c45", "continuous", 100_000, *PYTHON_C45),
    _classic_case("peers-python-c45-flights", "c45", "flights", FLIGHTS_TRAINING_ROWS, *PYTHON_C45),
    _classic_case(
        "peers-chaid-continuous-100k",
        "chaid",
        "continuous",
        100_000,
        "pypi-chaid",
        **_AS_PYPI_CHAID,
    ),
    _classic_case(
        "peers-chaid-flights",
        "chaid",
        "flights",
        FLIGHTS_TRAINING_ROWS,
        "pypi-chaid",
        **_AS_PYPI_CHAID,
    ),
)


def _forest_case(name: str, table: str, rows: int, **changes: Any) -> Case:
    """100 trees, with every other parameter at its default too."""
    case = Case(name, table, rows, None, EXACT, parameters={"random_state": 0}, algorithm="forest")
    return replace(case, predicted_rows=100_000, **changes)


# Run only when named, since scikit-learn takes minutes.
FOREST_CASES = (
    _forest_case("forest-continuous", "continuous", 200_000),
    _forest_case("forest-flights", "flights", FLIGHTS_TRAINING_ROWS),
    _forest_case("forest-tiny", "continuous", 1_000, columns=20),
    _forest_case("forest-extra-trees", "continuous", 100_000, algorithm="extra-trees"),
    _forest_case("forest-regression", "regression", 30_000),
)

BESIDE_CART = ("gputree-numpy", "cart-at-depth")
FITTED_CASES = (
    Case("fitted-oblique-8", "continuous", MILLION, 8, BESIDE_CART, algorithm="oblique"),
    Case("fitted-oblique-full", "continuous", MILLION, None, BESIDE_CART, algorithm="oblique"),
    Case("fitted-oblique-regression-8", "regression", MILLION, 8, BESIDE_CART, algorithm="oblique"),
    Case(
        "fitted-linear-6",
        "regression",
        MILLION,
        6,
        (*BESIDE_CART, "lightgbm-linear"),
        algorithm="linear",
    ),
    Case(
        "fitted-linear-default",
        "regression",
        MILLION // 10,
        None,
        ("gputree-numpy",),
        algorithm="linear",
    ),
)

# Nearly every row gets a leaf of its own, which makes 200,000 nodes.
EXPORT_CASE = Case(
    "exports",
    "regression",
    100_000,
    None,
    tuple(f"export-{name}" for name in ("text", "html", "rules", "dot", "sql", "onnx")),
)

# Cases that share a table are neighbours, so that it is generated once.
HOST_CASES = (
    Case("continuous-8", "continuous", MILLION, 8, EVERYONE),
    Case("continuous-full", "continuous", MILLION, None, DEEP_GROWERS),
    Case("pruned-continuous-8", "continuous", MILLION, 8, PRUNED),
    Case("pandas-8", "continuous", MILLION, 8, (*BACKENDS, "xgboost", "lightgbm"), "pandas"),
    Case("csv-8", "continuous", MILLION, 8, ("gputree-cli",), "csv"),
    Case("csv-full", "continuous", MILLION, None, ("gputree-cli",), "csv"),
    Case("parquet-8", "continuous", MILLION, 8, ("gputree-cli",), "parquet"),
    Case("regression-8", "regression", MILLION, 8, EVERYONE),
    Case("regression-full", "regression", MILLION, None, DEEP_GROWERS),
    Case("flights-8", "flights", FLIGHTS_TRAINING_ROWS, 8, EVERYONE),
    Case("flights-full", "flights", FLIGHTS_TRAINING_ROWS, None, (*DEEP_GROWERS, "xgboost")),
    Case("pruned-flights-full", "flights", FLIGHTS_TRAINING_ROWS, None, PRUNED),
    Case("flights-raw-8", "raw_flights", FLIGHTS_TRAINING_ROWS, 8, FRAME_READERS, "pandas"),
    Case("skewed-8", "skewed", MILLION // 2, 8, EVERYONE),
    Case("few-valued-8", "few_valued", MILLION // 2, 8, EVERYONE),
    Case("wide-8", "wide", 50_000, 8, EVERYONE),
    Case("many-classes-8", "many_classes", MILLION // 2, 8, EVERYONE),
    Case("noise-8", "noise", MILLION, 8, EVERYONE),
    Case("tiny-full", "continuous", 500, None, DEEP_GROWERS, columns=30),
    Case("one-row-8", "continuous", 20_000, 8, EXACT, row_by_row=True),
    Case("one-row-full", "continuous", 20_000, None, EXACT, row_by_row=True),
    *OPTION_CASES,
    *CLASSIC_CASES,
    *FITTED_CASES,
    EXPORT_CASE,
)

GPU_FOREST = _forest_case(
    "gpu-forest",
    "covertype_like",
    465_000,
    max_depth=30,
    contenders=("gputree-cuda", "scikit-learn"),
)
GPU_CASES = (
    Case("gpu-continuous-8", "continuous", 10 * MILLION, 8, ON_GPU, "device"),
    Case("gpu-continuous-full", "continuous", 10 * MILLION, None, ON_GPU, "device"),
    Case("gpu-regression-8", "regression", 10 * MILLION, 8, ON_GPU, "device"),
    Case("gpu-regression-full", "regression", 10 * MILLION, None, ("gputree-cuda",), "device"),
    Case("gpu-from-host-8", "continuous", MILLION, 8, (*ON_GPU, "gputree-numpy", "scikit-learn")),
    Case("gpu-flights-like-8", "flights_like", MILLION, 8, BACKENDS, "pandas"),
    GPU_FOREST,
)

GPU_SHAPE_CASES = (
    Case("gpu-skewed-8", "skewed", 4 * MILLION, 8, ON_GPU, "device"),
    Case("gpu-few-valued-8", "few_valued", 4 * MILLION, 8, ON_GPU, "device"),
    Case("gpu-wide-8", "wide", 200_000, 8, ON_GPU, "device"),
    Case("gpu-noise-8", "noise", 4 * MILLION, 8, ON_GPU, "device"),
    Case("gpu-many-classes-8", "many_classes", 4 * MILLION, 8, ON_GPU, "device"),
    Case("gpu-from-host-full", "continuous", MILLION, None, BACKENDS),
)


def _with_trees(case: Case, trees: int, **changes: Any) -> Case:
    return replace(case, parameters={**case.parameters, "n_estimators": trees}, **changes)


def _estimator_case(algorithm: Any, table: str, rows: int, max_depth: int | None = None) -> Case:
    name = f"estimator-{algorithm}-{table}"
    if algorithm in FORESTS:
        forest = _forest_case(name, table, rows, contenders=BACKENDS, algorithm=algorithm)
        return _with_trees(forest, 16)
    return Case(name, table, rows, max_depth, BACKENDS, algorithm=algorithm)


# Every public estimator, on as many rows as NumPy fits in about a second.
GPU_ESTIMATOR_CASES = (
    _estimator_case("cart", "continuous", 200_000),
    _estimator_case("cart", "regression", 100_000),
    _estimator_case("forest", "continuous", 50_000),
    _estimator_case("extra-trees", "continuous", 50_000),
    _estimator_case("forest", "regression", 10_000),
    _estimator_case("extra-trees", "regression", 10_000),
    _estimator_case("c45", "continuous", 100_000),
    _estimator_case("chaid", "continuous", 200_000),
    _estimator_case("chaid", "regression", 200_000),
    *(_estimator_case(each, "continuous", 500_000) for each in ("id3", "hoeffding")),
    *(_estimator_case(each, "continuous", 500_000, 8) for each in ("oblique", "incremental")),
    *(_estimator_case(each, "regression", 500_000, 8) for each in ("oblique", "incremental")),
    _estimator_case("linear", "regression", 500_000, 6),
)

# Nine tenths of each table in `carried_tables`.
CARRIED_ROWS = {
    "lending_club": 8_872,
    "ames": 2_637,
    "diamonds": 48_546,
    "flights": FLIGHTS_TRAINING_ROWS,
}
_REAL_TREES = tuple(
    Case(
        f"real-tree-{table}",
        f"carried_{table}",
        rows,
        None,
        (*ON_GPU, "gputree-numpy", "scikit-learn-ordinal"),
        "pandas",
    )
    for table, rows in CARRIED_ROWS.items()
)
_REAL_FORESTS = tuple(
    _forest_case(
        f"real-forest-{table}",
        f"carried_{table}",
        rows,
        contenders=("gputree-cuda", "scikit-learn-ordinal"),
        form="pandas",
    )
    for table, rows in CARRIED_ROWS.items()
)
GPU_REAL_CASES = (*_REAL_TREES, *_REAL_FORESTS)


def _beside_xgboost(forest: Case, *sizes: int) -> tuple[Case, ...]:
    """XGBoost can take seconds for each deep tree, so both sides start with a few."""
    return tuple(
        _with_trees(forest, n, name=f"{forest.name}-of-{n}", contenders=ON_GPU, series=forest.name)
        for n in sizes
    )


# The shallow forest is first, so that there is a figure even if one deep tree takes too long.
XGBOOST_FOREST_CASES = (
    *_beside_xgboost(replace(GPU_FOREST, name="gpu-forest-depth-10", max_depth=10), 10, 100),
    *_beside_xgboost(GPU_FOREST, 1, 4, 20, 100),
)
XGBOOST_REAL_FOREST_CASES = tuple(
    case for forest in _REAL_FORESTS for case in _beside_xgboost(forest, 10, 100)
)


def _ladder(case: Case) -> tuple[Case, ...]:
    """The case itself is the top rung."""
    sizes = (300, 1_000, 3_000, 10_000, 30_000, 100_000, 300_000)
    return tuple(
        replace(case, name=f"ladder-{case.name}-{rows}", rows=rows, series=case.name)
        for rows in (*(rows for rows in sizes if rows < case.rows), case.rows)
    )


# Tables in host memory, to find where the GPU starts to win. Numba stands in for a compiled CPU
# backend; it grows no forests, so there scikit-learn does.
BESIDE_COMPILED = (*BACKENDS, "numba")
LADDER = (
    *_ladder(Case("depth-8", "continuous", MILLION, 8, BESIDE_COMPILED)),
    *_ladder(Case("full", "continuous", MILLION, None, BESIDE_COMPILED)),
    *_ladder(Case("flights", "carried_timetable", FLIGHTS_TRAINING_ROWS, None, BESIDE_COMPILED)),
    *_ladder(_forest_case("forest", "continuous", MILLION, contenders=(*BACKENDS, "scikit-learn"))),
)

ALL_CASES = (
    *HOST_CASES,
    *SLOW_PEER_CASES,
    *FOREST_CASES,
    *GPU_CASES,
    *GPU_SHAPE_CASES,
    *GPU_ESTIMATOR_CASES,
    *GPU_REAL_CASES,
    *XGBOOST_FOREST_CASES,
    *XGBOOST_REAL_FOREST_CASES,
    *LADDER,
)
