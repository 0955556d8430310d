"""The project's speed and memory targets, each beside its measured figure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import geometric_mean
from typing import Any, Literal

from benchmarks.cases import (
    ALL_CASES,
    AWKWARD_CASES,
    BINNED_BOOSTERS,
    BOOSTING_CASES,
    BOOSTING_DEPTHS,
    CART_OF_SAME_SIZE,
    CPU_BACKENDS,
    MILLION,
    ONE_THREAD,
    OURS,
    PREDICTED_ROWS,
    PYTHON_C45,
    SYNTHETIC_BOOSTING_CASES,
)
from benchmarks.contenders.overhead import BARE_WORK, TARGET_RATIO
from benchmarks.results import CaseResult, Measurement
from benchmarks.tables.speed_tables import HELD_BACK_HALF, SPEED_TABLES, TUNING_HALF
from gputree import tuning

MET, MISSED = "met", "MISSED"
TARGET_THREADS = 2
TARGET_GPU = "H100"
MOST_OF_PICKLE = 0.5  # a forest's size, as a share of scikit-learn's pickle
THREAD_BYTES_PER_ROW = 16  # the most memory that one more thread may add to a forest's fit


@dataclass(frozen=True)
class Target:
    case: str
    contender: str
    limit: float  # the least speed-up over the fastest of `peers`; with none, the most ms
    peers: tuple[str, ...] = ()
    action: Literal["fit", "predict", "predict_proba", "export"] = "fit"
    is_cost: bool = False  # `limit` is the most times as long as the peers that it may take


SCIKIT_LEARN = ("scikit-learn",)

# Each is for the geometric mean over the real tables, whose names replace the star.
MEAN_TARGETS = (
    Target("real-forest-*", OURS, 2, ("onedal",)),
    Target("real-tree-*", OURS, 4, SCIKIT_LEARN),
    Target("real-forest-*", OURS, 3, SCIKIT_LEARN, "predict"),
    Target("real-tree-*", OURS, 3, SCIKIT_LEARN, "predict"),
    *(
        Target(f"boosting-{each}-real-*", OURS, 1, ("lightgbm-boosted",))
        for each in BOOSTING_DEPTHS
    ),
)
MEANS_OVER = {"all": SPEED_TABLES, "tuning": TUNING_HALF, "held-back": HELD_BACK_HALF}

SPEED_TARGETS = (
    *(Target(f"real-forest-{table}", OURS, 1, ("onedal",)) for table in SPEED_TABLES),
    *(Target(f"real-extra-trees-{table}", OURS, 2, SCIKIT_LEARN) for table in SPEED_TABLES),
    *(Target(f"real-frame-{table}", OURS, 3, ("scikit-learn-ordinal",)) for table in SPEED_TABLES),
    Target("continuous-8", OURS, 1, ("inexact-numba",)),
    Target("continuous-8", OURS, 2, ("xgboost", "lightgbm")),
    Target("continuous-full", OURS, 40, SCIKIT_LEARN),
    *(Target(case.name, OURS, 1.5, SCIKIT_LEARN) for case in AWKWARD_CASES),
    Target("continuous-8", OURS, 3, SCIKIT_LEARN, "predict"),
    Target("continuous-full", OURS, 3, SCIKIT_LEARN, "predict"),
    Target("forest-continuous", OURS, 3, SCIKIT_LEARN, "predict"),
    Target("predict-oblique-8", OURS, 3, ("scikit-learn-cart",), "predict"),
    Target("predict-sparse-8", OURS, 3, SCIKIT_LEARN, "predict"),
    Target("awkward-tree-sparse", OURS, 3, SCIKIT_LEARN, "predict"),
    Target("awkward-forest-sparse", OURS, 3, SCIKIT_LEARN, "predict"),
    # What one row took before there were compiled loops, on the machine of the recorded results.
    Target("one-row-8", OURS, 0.010, action="predict"),
    Target("one-row-full", OURS, 0.013, action="predict"),
    Target("forest-continuous", OURS, 1.8, (ONE_THREAD,)),
    Target("continuous-8", OURS, 1.6, (ONE_THREAD,)),
    Target("continuous-full", OURS, 1.6, (ONE_THREAD,)),
    *(Target(case.name, OURS, 50, SCIKIT_LEARN) for case in SYNTHETIC_BOOSTING_CASES),
    *(Target(case.name, OURS, 4, ("xgboost-exact",)) for case in SYNTHETIC_BOOSTING_CASES),
    *(
        Target(case.name, OURS, 2, BINNED_BOOSTERS, action)
        for case in BOOSTING_CASES
        for action in ("predict", "predict_proba")
        if case.rows >= PREDICTED_ROWS
    ),
    Target("regression-8", OURS, 25, SCIKIT_LEARN),
    Target("regression-full", OURS, 6, SCIKIT_LEARN),
    Target("flights-8", OURS, 8, SCIKIT_LEARN),
    Target("flights-raw-8", OURS, 10, ("scikit-learn-one-hot",)),
    Target("flights-raw-8", OURS, 10, ("scikit-learn-capped",)),
    Target("pruned-continuous-8", "gputree-1se", 10, (OURS,), is_cost=True),
    Target("pruned-flights-full", "gputree-1se", 10, (OURS,), is_cost=True),
    Target("csv-8", "gputree-cli", TARGET_RATIO, (BARE_WORK,), is_cost=True),
    Target("csv-full", "gputree-cli", TARGET_RATIO, (BARE_WORK,), is_cost=True),
    *(
        Target(f"classic-{algorithm}-{table}", OURS, 3, CART_OF_SAME_SIZE, is_cost=True)
        for algorithm in ("id3", "chaid")
        for table in ("continuous", "flights")
    ),
    Target("classic-chaid-1000-levels", OURS, 10_000),
    Target("peers-j48-continuous-300k", OURS, 10, ("weka-j48",)),
    Target("peers-j48-flights", OURS, 3, ("weka-j48",)),
    Target("peers-python-c45-continuous-100k", OURS, 2, PYTHON_C45),
    Target("peers-python-c45-flights", OURS, 2, PYTHON_C45),
    Target("peers-chaid-continuous-100k", OURS, 10, ("pypi-chaid",)),
    Target("peers-chaid-flights", OURS, 10, ("pypi-chaid",)),
    *(
        Target(f"fitted-oblique-{size}", OURS, 4, ("cart-at-depth",), is_cost=True)
        for size in ("8", "full", "regression-8")
    ),
    Target("fitted-linear-6", OURS, 2, ("lightgbm-linear",)),
    Target("exports", "export-text", 5_000, action="export"),
    Target("exports", "export-html", 5_000, action="export"),
    Target("gpu-continuous-8", "gputree-cuda", 12),
    Target("gpu-continuous-8", "gputree-cuda", 2, ("xgboost-gpu",)),
    Target("gpu-continuous-full", "gputree-cuda", 120),
    Target("gpu-regression-full", "gputree-cuda", 400),
    Target("gpu-from-host-8", "gputree-cuda", 2, ("xgboost-gpu",)),
    Target("gpu-from-host-8", "gputree-cuda", 500, SCIKIT_LEARN),
    Target("gpu-flights-like-8", "gputree-cuda", 80),
    Target("gpu-continuous-full", "gputree-cuda", 2, ("xgboost-gpu",), "predict"),
    Target("gpu-from-host-8", "gputree-cuda", 1.5, ("xgboost-gpu",), "predict"),
    Target("gpu-forest", "gputree-cuda", 500),
    Target("gpu-forest", "gputree-cuda", 50, SCIKIT_LEARN),
    Target("gpu-boosting-6", "gputree-cuda", 2, ("xgboost-gpu-hist",)),
)


@dataclass(frozen=True)
class Verdict:
    case: str
    contender: str
    target: str
    measured: float | None
    unit: str
    outcome: str  # MET, MISSED, or why it was not judged


def judge(results: Sequence[CaseResult], environment: dict[str, Any]) -> list[Verdict]:
    """Return a verdict for each target whose case and contender ran."""
    means = [v for target in MEAN_TARGETS for v in _mean_verdicts(target, results, environment)]
    speed = [v for target in SPEED_TARGETS for v in _speed_verdicts(target, results, environment)]
    verdicts = means + speed
    for result in results:
        verdicts += _memory_verdicts(result)
        verdicts += _thread_memory_verdicts(result, environment)
        verdicts += _size_verdicts(result)
    return verdicts


def _mean_verdicts(
    target: Target, results: Sequence[CaseResult], environment: dict[str, Any]
) -> Iterator[Verdict]:
    by_table = {
        table: verdict
        for table in SPEED_TABLES
        for verdict in _speed_verdicts(
            replace(target, case=target.case.replace("*", table)), results, environment
        )
        if verdict.measured is not None
    }
    for half, tables in MEANS_OVER.items():
        if not (verdicts := [by_table[table] for table in tables if table in by_table]):
            continue
        mean = geometric_mean(each.measured for each in verdicts)
        unjudged = [each.outcome for each in verdicts if each.outcome not in (MET, MISSED)]
        if len(verdicts) < len(tables):
            unjudged = [f"{len(verdicts)} of {len(tables)} tables ran"]
        yield replace(
            verdicts[0],
            case=f"{target.case}, {half} tables",
            target=f"geometric mean: {verdicts[0].target}",
            measured=mean,
            outcome=unjudged[0] if unjudged else outcome_of(mean >= target.limit),
        )


def _speed_verdicts(
    target: Target, results: Sequence[CaseResult], environment: dict[str, Any]
) -> Iterator[Verdict]:
    for result in results:
        figures = result.measured.get(target.contender) if result.case == target.case else None
        if figures and _seconds(figures, target) is not None:  # a regressor has no probabilities
            yield _speed_verdict(target, result, environment)


def _seconds(figures: Measurement, target: Target) -> Any:
    return getattr(figures, f"{'fit' if target.action == 'export' else target.action}_seconds")


def _speed_verdict(target: Target, result: CaseResult, environment: dict[str, Any]) -> Verdict:
    def seconds(contender: str) -> float:
        return _seconds(result.measured[contender], target)

    if not target.peers:
        unit, per_ms = ("µs", 1000) if target.limit < 1 else ("ms", 1)
        wording = f"{target.action} <= {target.limit * per_ms:g} {unit}"
        figure = 1000 * per_ms * seconds(target.contender)
        met = figure <= target.limit * per_ms
    else:
        sign, unit = "<=" if target.is_cost else ">=", "x"
        wording = f"{target.action} {sign} {target.limit:g}x {' and '.join(target.peers)}"
        if not set(target.peers) <= set(result.measured):
            return Verdict(target.case, target.contender, wording, None, unit, "a peer did not run")
        own, peer = seconds(target.contender), min(map(seconds, target.peers))
        figure = own / peer if target.is_cost else peer / own
        met = figure <= target.limit if target.is_cost else figure >= target.limit
    outcome = _unlike_target(target, result, environment) or outcome_of(met)
    return Verdict(target.case, target.contender, wording, figure, unit, outcome)


def _unlike_target(target: Target, result: CaseResult, environment: dict[str, Any]) -> str | None:
    """A target holds for one size on one kind of machine, and is judged nowhere else."""
    rows = next(case.rows for case in ALL_CASES if case.name == target.case)
    if result.rows != rows:
        return f"set for {rows:,} rows"
    if target.contender == "gputree-cuda":
        return None if TARGET_GPU in environment["device"] else f"set for an {TARGET_GPU}"
    return None if environment["threads"] == TARGET_THREADS else f"set for {TARGET_THREADS} threads"


def _memory_verdicts(result: CaseResult) -> Iterator[Verdict]:
    if result.rows < MILLION or result.input_bytes is None:
        return
    tunings = dict.fromkeys(CPU_BACKENDS, tuning.NUMPY) | {"gputree-cuda": tuning.CUDA}
    for name, settings in tunings.items():
        if not (figures := result.measured.get(name)):
            continue
        bound = 1.5 * result.input_bytes + 48 * result.rows + settings.memory_budget
        for place, peak, model_bytes in (
            ("host", figures.host_bytes, figures.model_bytes),
            ("device", figures.device_bytes, 0),
        ):
            if peak is not None:
                extra = max(peak - model_bytes, 0)
                wording = f"extra {place} memory <= {bound / 1e6:.0f} MB"
                yield Verdict(
                    result.case, name, wording, extra / 1e6, "MB", outcome_of(extra <= bound)
                )


def _thread_memory_verdicts(result: CaseResult, environment: dict[str, Any]) -> Iterator[Verdict]:
    two, one = map(result.measured.get, (OURS, ONE_THREAD))
    if result.case != "forest-memory" or not (two and one and two.host_bytes and one.host_bytes):
        return
    wording = f"a second thread adds <= {THREAD_BYTES_PER_ROW} bytes a row"
    added = max(two.host_bytes - one.host_bytes, 0) / result.rows
    unlike = _unlike_target(Target(result.case, OURS, THREAD_BYTES_PER_ROW), result, environment)
    outcome = unlike or outcome_of(added <= THREAD_BYTES_PER_ROW)
    yield Verdict(result.case, OURS, wording, added, "B", outcome)


def _size_verdicts(result: CaseResult) -> Iterator[Verdict]:
    own, peer = map(result.measured.get, (OURS, "scikit-learn"))
    if not (own and peer and peer.file_bytes):
        return
    for place, size in (
        ("in memory", own.model_bytes),
        ("after predicting", own.model_bytes + own.predictor_bytes),
        ("on disk", own.file_bytes),
    ):
        wording, share = f"size {place} <= {MOST_OF_PICKLE:g}x the pickle", size / peer.file_bytes
        outcome = outcome_of(share <= MOST_OF_PICKLE)
        yield Verdict(result.case, OURS, wording, share, "x", outcome)


def outcome_of(met: bool) -> str:
    return MET if met else MISSED
