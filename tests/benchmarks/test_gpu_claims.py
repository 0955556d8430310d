"""The README claims no more for the GPU than the recorded results show."""

import re

import pytest

from benchmarks import REPOSITORY
from benchmarks.gpu_check.account import CHANGED, ESTIMATORS, UNCHANGED, account, gpu_records
from benchmarks.gpu_check.sanitizer import TOOLS
from gputree.backends.cuda.source import kernels_digest

README = (REPOSITORY / "README.md").read_text("utf-8")
COLUMNS = {"gputree": "gputree-cuda", "XGBoost": "xgboost-gpu", "scikit-learn": "scikit-learn"}
UNITS = {"ms": 1e-3, "s": 1, "k": 1e3, "M": 1e6, "": 1}


def test_the_section_opens_with_what_the_results_show():
    section = README.split("## What has run on a GPU")[1].split("\n## ")[0]
    section, proven = " ".join(section.split()), account(gpu_records())
    assert section.startswith(proven), f"The section must open with: {proven}"
    for sentence in re.split(r"(?<=\.)\W* ", section.removeprefix(proven)):
        if re.search(r"\b(passe[sd]|ran|ha(s|ve) run|tested|proven|today's)\b", sentence):
            assert re.search(r"(?i)\b(no|not|nor|never)\b", sentence), f"Not shown: {sentence}"


def rounds_to(value, digits, unit):
    decimals = len(digits.partition(".")[2])
    return round(value / UNITS[unit], decimals) == float(digits.replace(",", ""))


def recorded_seconds(label, contender):
    """The contender's times in the H100's cases that have the label's rows and depth."""
    rows = re.search(r"([\d.,]+)([kM]?) rows", label)
    assert rows, f"{label!r} must give its rows, as in '10M rows'"
    depth = re.search(r"full depth|depth (\d+)", label)
    return [
        figures["predict_seconds" if "predict" in label.lower() else "fit_seconds"]
        for record in gpu_records()
        if "H100" in record["environment"]["device"]
        for outcome in record["steps"].values()
        for case in outcome.get("cases", ())
        if rounds_to(case["rows"], *rows.groups())
        and (not depth or case["max_depth"] == (depth[1] and int(depth[1])))
        for name, figures in case["measured"].items()
        if name.startswith(contender)
    ]


def test_the_h100s_times_were_measured():
    checked = 0
    for table in re.findall(r"(?m)(?:^\|.*\n)+", README):
        heading, *rows = (re.split(r"\s*\|\s*", line)[1:-1] for line in table.splitlines())
        for label, *cells in (row for row in rows if "H100" in row[0]):
            for column, cell in zip(heading[1:], cells, strict=True):
                for figure in re.findall(r"([\d.,]+) (m?s)\b", cell):
                    recorded = recorded_seconds(label, COLUMNS[column])
                    assert any(rounds_to(each, *figure) for each in recorded), (label, column)
                    checked += 1
    assert checked


def record(**changes):
    runs = [{"tool": tool, "status": "passed"} for tool in TOOLS]
    steps = {"tests": {}, "sanitizer": {"runs": runs}, "estimators": {"estimators": ESTIMATORS}}
    common = {"status": "passed", "kernels_digest": kernels_digest()}
    return {
        "environment": {"device": "card", "versions": {"gputree": "1"}},
        "steps": {name: common | own | changes.get(name, {}) for name, own in steps.items()},
    }


@pytest.mark.parametrize(
    ("changes", "lost"),
    [
        ({"tests": {"status": "timed out"}}, "their tests"),
        ({"sanitizer": {"runs": [{"tool": t, "status": "skipped"} for t in TOOLS]}}, "sanitizer"),
        ({"estimators": {"estimators": ["C45Classifier"]}}, "every estimator"),
        ({"tests": {"cases": [{"identical_trees": False, "estimator": "ID3Classifier"}]}}, "every"),
    ],
)
def test_the_account_leaves_out_what_was_not_proven(changes, lost):
    assert lost in account([record()])
    assert lost not in account([record(**changes)])


def test_other_kernels_prove_nothing_of_todays():
    earlier, today = account([record(tests={"kernels_digest": "old"})]).split(CHANGED)
    assert earlier == "On one card, the kernels `old` passed their tests. "
    assert today.endswith(UNCHANGED) and "tests" not in today


def test_an_estimator_that_came_later_is_named_as_unproven():
    earlier = record(estimators={"estimators": ESTIMATORS - {"ID3Classifier"}})
    assert "with all estimators except ID3Classifier. " in account([earlier])
