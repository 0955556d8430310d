"""What is trained: a table, a depth, the form the table arrives in, and who takes part."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from benchmarks.tables.flights import FLIGHTS_TRAINING_ROWS
from benchmarks.tables.speed_tables import HELD_BACK_HALF, SPEED_TABLES

Form = Literal["numpy", "device", "pandas", "sparse", "csv", "parquet"]

FORESTS = {"forest": "RandomForest", "extra-trees": "ExtraTrees"}
ENSEMBLES = FORESTS | {"boosting": "GradientBoosting"}
DEFAULT_TREES = 100
CPU_TREES = 20  # in every forest on a CPU, so that scikit-learn takes seconds rather than minutes
MILLION = 1_000_000
PREDICTED_ROWS = 100_000  # for an ensemble
FEWEST_ROWS = 200

OURS = "gputree-numba"  # gputree on a CPU, which the CPU's targets are for
ONE_THREAD = "gputree-1-thread"
CPU_BACKENDS = (OURS, "gputree-numpy")
BACKENDS = (*CPU_BACKENDS, "gputree-cuda")
NUMPY_AND_CUDA = ("gputree-numpy", "gputree-cuda")
ON_GPU = ("gputree-cuda", "xgboost-gpu")
# Without a depth limit the boosters keep gigabytes of histograms, and no target names them.
DEEP_GROWERS = (*BACKENDS, "scikit-learn", "inexact-numba")
EVERYONE = (*DEEP_GROWERS, "xgboost", "xgboost-gpu", "lightgbm")
EXACT = (OURS, "scikit-learn")
PRUNED = (OURS, "gputree-1se")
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
        "boosting",
        "incremental",
        "hoeffding",
    ] = "cart"
    predicted_rows: int | None = None  # `predict` is timed on this many training rows, or on all
    series: str | None = None  # shared by cases that differ only in their rows or trees
    measures_size: bool = False  # the forest is also saved, to find the size of its file
    held_back: bool = False  # its table is kept out of tuning

    @property
    def trees(self) -> int:
        """For boosting, the number of rounds."""
        if self.algorithm not in ENSEMBLES:
            return 1
        return self.parameters.get("n_estimators", DEFAULT_TREES)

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
)


def _classic_case(
    name: str, algorithm: Any, table: str, rows: int, *peers: str, **parameters: Any
) -> Case:
    contenders = (OURS, *peers)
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
    return replace(case, predicted_rows=PREDICTED_ROWS, **changes)


def _with_trees(case: Case, trees: int, **changes: Any) -> Case:
    return replace(case, parameters={**case.parameters, "n_estimators": trees}, **changes)


def _cpu_forest(name: str, table: str, rows: int, *contenders: str, **changes: Any) -> Case:
    forest = _forest_case(name, table, rows, contenders=(OURS, *contenders), **changes)
    return _with_trees(forest, CPU_TREES)


NUMPY_FOREST_ROWS = 10_000  # the most at which NumPy's forests are quick enough to time as well


def _real_cases(table: str) -> tuple[Case, ...]:
    rows = SPEED_TABLES[table].training_rows
    numpy = ("gputree-numpy",) if rows <= NUMPY_FOREST_ROWS else ()
    codes, filled, frame = (f"real_{table}_{each}" for each in ("codes", "filled", "frame"))
    forests = (*numpy, "scikit-learn", "onedal")
    cases = (
        _cpu_forest("forest", filled, rows, *forests),
        _cpu_forest("extra-trees", filled, rows, *forests, algorithm="extra-trees"),
        _cpu_forest("frame", frame, rows, *numpy, "scikit-learn-ordinal", form="pandas"),
        Case("tree", codes, rows, None, (*CPU_BACKENDS, "scikit-learn")),
    )
    return tuple(
        replace(case, name=f"real-{case.name}-{table}", held_back=table in HELD_BACK_HALF)
        for case in cases
    )


REAL_CASES = tuple(case for table in SPEED_TABLES for case in _real_cases(table))

LARGE_CASES = (
    Case("continuous-8", "continuous", MILLION, 8, (*EVERYONE, ONE_THREAD)),
    Case("continuous-full", "continuous", MILLION, None, (*DEEP_GROWERS, ONE_THREAD)),
    # Shallow trees take no room, so what a second thread adds is its working memory.
    _cpu_forest("forest-memory", "continuous", MILLION, ONE_THREAD, max_depth=8),
    _cpu_forest(
        "forest-continuous",
        "continuous",
        200_000,
        *(ONE_THREAD, "scikit-learn", "onedal"),
        measures_size=True,
    ),
)


def _awkward_cases(name: str, table: str, rows: int, form: Form = "numpy") -> tuple[Case, Case]:
    return (
        Case(f"awkward-tree-{name}", table, rows, None, EXACT, form),
        _cpu_forest(f"awkward-forest-{name}", table, rows, "scikit-learn", form=form),
    )


AWKWARD_CASES = (
    *_awkward_cases("200-rows", "continuous", 200),
    *_awkward_cases("mostly-zeros", "sweep_mostly-zeros", 20_000),
    *_awkward_cases("chain", "sweep_chain", 20_000),
    *_awkward_cases("100-classes", "sweep_100-classes", 20_000),
    *_awkward_cases("sparse", "word_counts", 5_000, "sparse"),
)

# Every case times `predict`. These are the kinds of prediction that the parts above leave out.
PREDICT_CASES = (
    Case(
        "predict-oblique-8",
        "continuous",
        100_000,
        8,
        (OURS, "scikit-learn-cart"),
        algorithm="oblique",
    ),
    Case("predict-sparse-8", "mostly_zeros", 100_000, 8, EXACT, "sparse"),
    Case("one-row-8", "continuous", 20_000, 8, EXACT, row_by_row=True),
    Case("one-row-full", "continuous", 20_000, None, EXACT, row_by_row=True),
)

BOOSTING_DEPTHS = (3, 6)
BINNED_BOOSTERS = ("xgboost-hist", "lightgbm-boosted")


def _boosting_case(
    name: str, table: str, rows: int, max_depth: int, *contenders: str, **changes: Any
) -> Case:
    """100 rounds, with every parameter but the depth at its default."""
    return _forest_case(
        name,
        table,
        rows,
        max_depth=max_depth,
        contenders=contenders,
        algorithm="boosting",
        **changes,
    )


SYNTHETIC_BOOSTING_CASES = tuple(
    _boosting_case(
        f"boosting-{depth}-{table}",
        *(table, 100_000, depth),
        *(OURS, "scikit-learn", "xgboost-exact", *BINNED_BOOSTERS),
    )
    for table in ("continuous", "regression")
    for depth in BOOSTING_DEPTHS
)
REAL_BOOSTING_CASES = tuple(
    _boosting_case(
        f"boosting-{depth}-real-{name}",
        *(f"real_{name}_frame", table.training_rows, depth),
        *(OURS, *BINNED_BOOSTERS),
        form="pandas",
        held_back=name in HELD_BACK_HALF,
    )
    for name, table in SPEED_TABLES.items()
    for depth in BOOSTING_DEPTHS
)
BOOSTING_CASES = (*SYNTHETIC_BOOSTING_CASES, *REAL_BOOSTING_CASES)

BESIDE_CART = (OURS, "cart-at-depth")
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
        (OURS,),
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
OTHER_CASES = (
    Case("pruned-continuous-8", "continuous", MILLION, 8, PRUNED),
    Case("pandas-8", "continuous", MILLION, 8, (*BACKENDS, "xgboost", "lightgbm"), "pandas"),
    Case("csv-8", "continuous", MILLION, 8, ("gputree-cli",), "csv"),
    Case("csv-full", "continuous", MILLION, None, ("gputree-cli",), "csv"),
    Case("parquet-8", "continuous", MILLION, 8, ("gputree-cli",), "parquet"),
    Case("regression-8", "regression", MILLION, 8, EVERYONE),
    Case("regression-full", "regression", MILLION, None, DEEP_GROWERS),
    Case("flights-8", "flights", FLIGHTS_TRAINING_ROWS, 8, EVERYONE),
    Case("pruned-flights-full", "flights", FLIGHTS_TRAINING_ROWS, None, PRUNED),
    Case("flights-raw-8", "raw_flights", FLIGHTS_TRAINING_ROWS, 8, FRAME_READERS, "pandas"),
    Case("skewed-8", "skewed", MILLION // 2, 8, EVERYONE),
    Case("few-valued-8", "few_valued", MILLION // 2, 8, EVERYONE),
    Case("wide-8", "wide", 50_000, 8, EVERYONE),
    Case("many-classes-8", "many_classes", MILLION // 2, 8, EVERYONE),
    Case("noise-8", "noise", MILLION, 8, EVERYONE),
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
    Case("gpu-flights-like-8", "flights_like", MILLION, 8, NUMPY_AND_CUDA, "pandas"),
    GPU_FOREST,
)

GPU_SHAPE_CASES = (
    Case("gpu-skewed-8", "skewed", 4 * MILLION, 8, ON_GPU, "device"),
    Case("gpu-few-valued-8", "few_valued", 4 * MILLION, 8, ON_GPU, "device"),
    Case("gpu-wide-8", "wide", 200_000, 8, ON_GPU, "device"),
    Case("gpu-noise-8", "noise", 4 * MILLION, 8, ON_GPU, "device"),
    Case("gpu-many-classes-8", "many_classes", 4 * MILLION, 8, ON_GPU, "device"),
    Case("gpu-from-host-full", "continuous", MILLION, None, NUMPY_AND_CUDA),
)


def _estimator_case(algorithm: Any, table: str, rows: int, max_depth: int | None = None) -> Case:
    name = f"estimator-{algorithm}-{table}"
    if algorithm in ENSEMBLES:
        ensemble = _forest_case(name, table, rows, contenders=NUMPY_AND_CUDA, algorithm=algorithm)
        return _with_trees(ensemble, 16, max_depth=max_depth)
    return Case(name, table, rows, max_depth, NUMPY_AND_CUDA, algorithm=algorithm)


# Every public estimator, on as many rows as NumPy fits in about a second.
GPU_ESTIMATOR_CASES = (
    _estimator_case("cart", "continuous", 200_000),
    _estimator_case("cart", "regression", 100_000),
    _estimator_case("forest", "continuous", 50_000),
    _estimator_case("extra-trees", "continuous", 50_000),
    _estimator_case("forest", "regression", 10_000),
    _estimator_case("extra-trees", "regression", 10_000),
    *(_estimator_case("boosting", each, 30_000, 6) for each in ("continuous", "regression")),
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
        f"gpu-real-tree-{table}",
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
        f"gpu-real-forest-{table}",
        f"carried_{table}",
        rows,
        contenders=("gputree-cuda", "scikit-learn-ordinal"),
        form="pandas",
    )
    for table, rows in CARRIED_ROWS.items()
)
GPU_REAL_CASES = (*_REAL_TREES, *_REAL_FORESTS)


BOOSTERS_ON_GPU = ("gputree-cuda", "xgboost-gpu-hist")
GPU_BOOSTING = replace(
    _boosting_case("gpu-boosting-6", "continuous", 10 * MILLION, 6, *BOOSTERS_ON_GPU),
    form="device",
    predicted_rows=None,
)
# The target's case is first, in case the step runs out of time.
GPU_BOOSTING_CASES = (
    GPU_BOOSTING,
    replace(GPU_BOOSTING, name="gpu-boosting-from-host-6", rows=MILLION, form="numpy"),
    *(
        _boosting_case(
            f"gpu-real-boosting-{table}",
            f"carried_{table}",
            rows,
            6,
            *BOOSTERS_ON_GPU,
            form="pandas",
        )
        for table, rows in CARRIED_ROWS.items()
    ),
)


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


# Tables in host memory, to find where the GPU starts to win.
LADDER = (
    *_ladder(Case("depth-8", "continuous", MILLION, 8, BACKENDS)),
    *_ladder(Case("full", "continuous", MILLION, None, BACKENDS)),
    *_ladder(Case("flights", "carried_timetable", FLIGHTS_TRAINING_ROWS, None, BACKENDS)),
    *_ladder(_forest_case("forest", "continuous", MILLION, contenders=BACKENDS)),
)

PARTS = {
    "real": REAL_CASES,
    "large": LARGE_CASES,
    "awkward": AWKWARD_CASES,
    "predict": PREDICT_CASES,
    "boosting": BOOSTING_CASES,
    "other": OTHER_CASES,
    "gpu": (*GPU_CASES, *GPU_SHAPE_CASES, *GPU_ESTIMATOR_CASES),
}
DEFAULT_PARTS = ("real", "large", "awkward", "predict")

ALL_CASES = (
    *(case for part in PARTS.values() for case in part),
    *SLOW_PEER_CASES,
    *GPU_REAL_CASES,
    *GPU_BOOSTING_CASES,
    *XGBOOST_FOREST_CASES,
    *XGBOOST_REAL_FOREST_CASES,
    *LADDER,
)
