"""The project's speed and memory targets, each beside its measured figure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from benchmarks.cases import ALL_CASES, CART_OF_SAME_SIZE, MILLION, PYTHON_C45
from benchmarks.overhead import BARE_WORK, TARGET_RATIO
from benchmarks.results import CaseResult
from gputree import tuning

TARGET_THREADS = 2
TARGET_GPU = "H100"
MOST_OF_PICKLE = 0.5  # a forest's size, as a share of scikit-learn's pickle


@dataclass(frozen=True)
class Target:
    case: str
    contender: str
    limit: float  # the least speed-up over the fastest of `peers`; with none, the most ms
    peers: tuple[str, ...] = ()
    action: Literal["fit", "predict", "export"] = "fit"
    is_cost: bool = False  # `limit` is the most times as long as the peers that it may take


SPEED_TARGETS = (
    Target("continuous-8", "gputree-numpy", 40, ("scikit-learn",)),
    Target("continuous-8", "gputree-numpy", 2, ("xgboost", "lightgbm")),
    Target("continuous-full", "gputree-numpy", 10, ("scikit-learn",)),
    Target("regression-8", "gputree-numpy", 25, ("scikit-learn",)),
    Target("regression-full", "gputree-numpy", 6, ("scikit-learn",)),
    Target("flights-8", "gputree-numpy", 8, ("scikit-learn",)),
    Target("flights-full", "gputree-numpy", 3, ("scikit-learn",)),
    Target("continuous-8", "gputree-numpy", 2, ("scikit-learn",), "predict"),
    Target("continuous-full", "gputree-numpy", 2, ("scikit-learn",), "predict"),
    Target("tiny-full", "gputree-numpy", 15),
    Target("flights-raw-8", "gputree-numpy", 10, ("scikit-learn-one-hot",)),
    Target("flights-raw-8", "gputree-numpy", 10, ("scikit-learn-capped",)),
    Target("pruned-continuous-8", "gputree-1se", 10, ("gputree-numpy",), is_cost=True),
    Target("pruned-flights-full", "gputree-1se", 10, ("gputree-numpy",), is_cost=True),
    Target("one-row-8", "gputree-numpy", 1, ("scikit-learn",), "predict"),
    Target("one-row-full", "gputree-numpy", 1, ("scikit-learn",), "predict"),
    Target("csv-8", "gputree-cli", TARGET_RATIO, (BARE_WORK,), is_cost=True),
    Target("csv-full", "gputree-cli", TARGET_RATIO, (BARE_WORK,), is_cost=True),
    *(
        Target(f"classic-{algorithm}-{table}", "gputree-numpy", 3, CART_OF_SAME_SIZE, is_cost=True)
        for algorithm in ("id3", "chaid")
        for table in ("continuous", "flights")
    ),
    Target("classic-chaid-1000-levels", "gputree-numpy", 10_000),
    Target("peers-j48-continuous-300k", "gputree-numpy", 10, ("weka-j48",)),
    Target("peers-j48-flights", "gputree-numpy", 3, ("weka-j48",)),
    Target("peers-python-c45-continuous-100k", "gputree-numpy", 2, PYTHON_C45),
    Target("peers-python-c45-flights", "gputree-numpy", 2, PYTHON_C45),
    Target("peers-chaid-continuous-100k", "gputree-numpy", 10, ("pypi-chaid",)),
    Target("peers-chaid-flights", "gputree-numpy", 10, ("pypi-chaid",)),
    *(
        Target(f"fitted-oblique-{size}", "gputree-numpy", 4, ("cart-at-depth",), is_cost=True)
        for size in ("8", "full", "regression-8")
    ),
    Target("fitted-linear-6", "gputree-numpy", 2, ("lightgbm-linear",)),
    Target("forest-continuous", "gputree-numpy", 4, ("scikit-learn",)),
    Target("forest-flights", "gputree-numpy", 2, ("scikit-learn",)),
    Target("forest-tiny", "gputree-numpy", 1, ("scikit-learn",)),
    Target("forest-continuous", "gputree-numpy", 1.5, ("scikit-learn",), "predict"),
    Target("exports", "export-text", 5_000, action="export"),
    Target("exports", "export-html", 5_000, action="export"),
    Target("gpu-continuous-8", "gputree-cuda", 12),
    Target("gpu-continuous-8", "gputree-cuda", 2, ("xgboost-gpu",)),
    Target("gpu-continuous-full", "gputree-cuda", 120),
    Target("gpu-regression-full", "gputree-cuda", 400),
    Target("gpu-from-host-8", "gputree-cuda", 2, ("xgboost-gpu",)),
    Target("gpu-from-host-8", "gputree-cuda", 500, ("scikit-learn",)),
    Target("gpu-flights-like-8", "gputree-cuda", 80),
    Target("gpu-continuous-full", "gputree-cuda", 2, ("xgboost-gpu",), "predict"),
    Target("gpu-from-host-8", "gputree-cuda", 1.5, ("xgboost-gpu",), "predict"),
    Target("gpu-forest", "gputree-cuda", 500),
    Target("gpu-forest", "gputree-cuda", 50, ("scikit-learn",)),
)


@dataclass(frozen=True)
class Verdict:
    case: str
    contender: str
    target: str
    measured: float | None
    unit: str
    outcome: str  # "met", "MISSED", or why it was not judged


def judge(results: Sequence[CaseResult], environment: dict[str, Any]) -> list[Verdict]:
    """Return a verdict for each target whose case and contender ran."""
    speed = [
        _speed_verdict(target, result, environment)
        for target in SPEED_TARGETS
        for result in results
        if result.case == target.case and target.contender in result.measured
    ]
    return speed + [v for each in results for v in (*_memory_verdicts(each), *_size_verdicts(each))]


def _speed_verdict(target: Target, result: CaseResult, environment: dict[str, Any]) -> Verdict:
    def seconds(contender: str) -> float:
        field = "predict_seconds" if target.action == "predict" else "fit_seconds"
        return getattr(result.measured[contender], field)

    if not target.peers:
        wording, unit = f"{target.action} <= {target.limit:g} ms", "ms"
        figure = 1000 * seconds(target.contender)
        met = figure <= target.limit
    else:
        sign, unit = "<=" if target.is_cost else ">=", "x"
        wording = f"{target.action} {sign} {target.limit:g}x {' and '.join(target.peers)}"
        if not set(target.peers) <= set(result.measured):
            return Verdict(target.case, target.contender, wording, None, unit, "a peer did not run")
        own, peer = seconds(target.contender), min(map(seconds, target.peers))
        figure = own / peer if target.is_cost else peer / own
        met = figure <= target.limit if target.is_cost else figure >= target.limit
    outcome = _unlike_target(target, result, environment) or _outcome(met)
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
    for name, settings in (("gputree-numpy", tuning.NUMPY), ("gputree-cuda", tuning.CUDA)):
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
                    result.case, name, wording, extra / 1e6, "MB", _outcome(extra <= bound)
                )


def _size_verdicts(result: CaseResult) -> Iterator[Verdict]:
    own, peer = map(result.measured.get, ("gputree-numpy", "scikit-learn"))
    if not (own and peer and peer.file_bytes):
        return
    for place, size in (
        ("in memory", own.model_bytes),
        ("after predicting", own.model_bytes + own.predictor_bytes),
        ("on disk", own.file_bytes),
    ):
        wording, share = f"size {place} <= {MOST_OF_PICKLE:g}x the pickle", size / peer.file_bytes
        outcome = _outcome(share <= MOST_OF_PICKLE)
        yield Verdict(result.case, "gputree-numpy", wording, share, "x", outcome)


def _outcome(met: bool) -> str:
    return "met" if met else "MISSED"
