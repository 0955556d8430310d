"""What the recorded results prove, in the words that open the README's section on it.

`python -m benchmarks.gpu_check.account` prints them.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import gputree
from benchmarks import RESULTS
from benchmarks.gpu_check.sanitizer import TOOLS
from gputree.backends.cuda.source import kernels_digest

ESTIMATORS = {name for name in gputree.__all__ if name.endswith(("Classifier", "Regressor"))}
UNCHANGED, CHANGED = "Those are today's kernels.", "The kernels have changed since."


def gpu_records() -> list[dict[str, Any]]:
    records = (json.loads(path.read_text()) for path in sorted(RESULTS.glob("*.json")))
    return [record for record in records if "steps" in record and "rehearsal" not in record]


def account(records: Iterable[dict[str, Any]]) -> str:
    """Two sentences for each card and each state of the kernels that was proven on it."""
    runs: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
    for record in records:
        for name, outcome in record["steps"].items():
            environment = outcome.get("environment", record["environment"])
            kernels = f"of version {environment['versions']['gputree']}"
            if "kernels_digest" in outcome:
                kernels = f"`{outcome['kernels_digest']}`"
            runs[environment["device"], kernels][name] = outcome
    return " ".join(
        f"On one {card}, the kernels {kernels} {', and '.join(proofs)}. "
        + (UNCHANGED if kernels == f"`{kernels_digest()}`" else CHANGED)
        for (card, kernels), steps in runs.items()
        if (proofs := _proofs(steps))
    )


def _proofs(steps: dict[str, Any]) -> list[str]:
    passed = {name: outcome for name, outcome in steps.items() if outcome["status"] == "passed"}
    checks = ["their tests"] * ("tests" in passed)
    runs = passed.get("sanitizer", {}).get("runs", ())
    if {run["tool"] for run in runs if run["status"] == "passed"} >= TOOLS.keys():
        checks.append("all four compute-sanitizer tools")
    proofs = [f"passed {_listed(checks)}"] if checks else []
    equal = {name for outcome in passed.values() for name in outcome.get("estimators", ())}
    for outcome in steps.values():
        if differing := [c for c in outcome.get("cases", ()) if c["identical_trees"] is False]:
            equal -= {case["estimator"] for case in differing}
    if equal:
        proofs.append(f"grew the NumPy backend's trees with {_estimators(equal)}")
    return proofs


def _estimators(proven: set[str]) -> str:
    """By naming them, or the others if those are fewer."""
    if not (others := sorted(ESTIMATORS - proven)):
        return "every estimator"
    if len(others) < len(proven):
        return f"all estimators except {_listed(others)}"
    return _listed(sorted(proven))


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


if __name__ == "__main__":
    print(account(gpu_records()))
