"""The steps: what each runs and for how long at most, the most telling first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from benchmarks import cases
from benchmarks.cases import Case


@dataclass(frozen=True)
class Plan:
    limit_seconds: float
    cases: Sequence[Case] = ()
    fit_seconds: float = 0  # a contender leaves a series before a fit would take longer
    is_timed: bool = True


def _gpu_case(name: str, *contenders: str) -> Case:
    """With only some of its contenders, where the slow ones have steps of their own."""
    (case,) = (case for case in cases.GPU_CASES if case.name == name)
    return replace(case, contenders=contenders or case.contenders)


_TARGET_CASES = (
    _gpu_case("gpu-continuous-8"),
    _gpu_case("gpu-continuous-full", "gputree-cuda"),
    _gpu_case("gpu-regression-8"),
    _gpu_case("gpu-regression-full"),
    _gpu_case("gpu-from-host-8", *cases.ON_GPU, "gputree-numpy"),
    _gpu_case("gpu-flights-like-8"),
    _gpu_case("gpu-forest", "gputree-cuda"),
)
# Enough rounds for the later ones, whose gradients look like noise, to show in the profile.
_SHORT_BOOSTING = replace(
    cases.GPU_BOOSTING, name="gpu-boosting-6-of-40", parameters={"n_estimators": 40}
)
_PROFILED_CASES = tuple(
    replace(case, contenders=("gputree-cuda",))
    for case in (*_TARGET_CASES, _SHORT_BOOSTING)
    if case.name != "gpu-regression-8"
)

# The limits add up to far more than a run, since few steps use all of theirs.
PLANS = {
    "compile": Plan(150, is_timed=False),
    "tests": Plan(240, is_timed=False),
    "sanitizer": Plan(240, is_timed=False),
    "targets": Plan(120, _TARGET_CASES),
    "boosting": Plan(90, cases.GPU_BOOSTING_CASES),
    "estimators": Plan(100, cases.GPU_ESTIMATOR_CASES),
    "real-tables": Plan(75, cases.GPU_REAL_CASES),
    "scikit-learn-forest": Plan(75, [_gpu_case("gpu-forest", "scikit-learn")]),
    "xgboost-full": Plan(60, [_gpu_case("gpu-continuous-full", "xgboost-gpu")]),
    "xgboost-forest": Plan(45, cases.XGBOOST_FOREST_CASES, fit_seconds=10),
    "crossover": Plan(90, cases.LADDER, fit_seconds=3),
    "shapes": Plan(60, cases.GPU_SHAPE_CASES),
    "kernels": Plan(55, _PROFILED_CASES),
    "xgboost-real-forests": Plan(40, cases.XGBOOST_REAL_FOREST_CASES, fit_seconds=4),
    "scikit-learn-tree": Plan(80, [_gpu_case("gpu-from-host-8", "scikit-learn")]),
}
