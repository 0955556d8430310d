"""The targets, judged across steps: a case's slow peers run in steps of their own."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from benchmarks.cases import BACKENDS
from benchmarks.results import CaseResult
from benchmarks.targets import Verdict, judge
from gputree.backends.cuda.source import kernels_digest


def judge_steps(
    steps: dict[str, dict[str, Any]], just_run: Collection[str], environment: dict[str, Any]
) -> list[Verdict]:
    """A verdict that needs a step kept from an earlier run says so."""
    fresh = [steps[name] for name in just_run]
    kept = [outcome for name, outcome in steps.items() if name not in just_run]
    of_this_run = judge(_merged(fresh), environment)
    return [
        each if each in of_this_run else replace(each, outcome=f"{each.outcome} (earlier run)")
        for each in judge(_merged([*kept, *fresh]), environment)
    ]


def _merged(outcomes: Iterable[dict[str, Any]]) -> list[CaseResult]:
    merged: dict[str, CaseResult] = {}
    for outcome in outcomes:
        # A peer's figure outlasts a change to the kernels. Ours does not.
        stale = () if outcome.get("kernels_digest") == kernels_digest() else BACKENDS
        for result in map(CaseResult.from_json, outcome.get("cases", ())):
            earlier = merged[result.case].measured if result.case in merged else {}
            valid = {name: each for name, each in result.measured.items() if name not in stale}
            merged[result.case] = replace(result, measured=earlier | valid)
    return list(merged.values())
