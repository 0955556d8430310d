import json
import subprocess
import sys
from dataclasses import asdict

import pytest

import gputree
from benchmarks import REPOSITORY
from benchmarks.cases import Case
from benchmarks.contenders.base import Setup
from benchmarks.contenders.estimators import GputreeNumpy
from benchmarks.gpu import RehearsalGpu
from benchmarks.gpu_check import __main__ as gpu_check
from benchmarks.gpu_check import kernel_times, sanitizer, series, workload
from benchmarks.gpu_check.account import ESTIMATORS
from benchmarks.gpu_check.crossover import gpu_wins_from
from benchmarks.gpu_check.kernel_times import format_profile
from benchmarks.gpu_check.plan import PLANS
from benchmarks.gpu_check.steps import Step, run_steps
from benchmarks.gpu_check.verdicts import judge_steps
from benchmarks.results import CaseResult, Measurement
from benchmarks.tables.registry import TABLES
from benchmarks.targets import SPEED_TARGETS
from gputree.backends.cuda.source import kernels_digest


def python(code):
    return [sys.executable, "-c", code]


def test_carries_on_past_failures_and_saves_after_each_step(tmp_path):
    path, findings = tmp_path / "device.json", tmp_path / "findings.json"
    find_then_fail = f"open({str(findings)!r}, 'w').write('{{\"found\": 1}}'); 1 / 0"
    steps = [
        Step("fails", python(find_then_fail), 60, findings),
        Step("hangs", python("import time; time.sleep(600)"), 0.2),
        Step("cannot", [], 60, skip_reason="no tool"),
        Step("reads", python(f"import json; print(*json.load(open({str(path)!r}))['steps'])"), 60),
    ]
    assert not gpu_check.check(steps, {"environment": {}}, path, tmp_path / "log", 600)
    outcomes = json.loads(path.read_text())["steps"]
    statuses = [outcome["status"] for outcome in outcomes.values()]
    assert statuses == ["failed", "timed out", "skipped", "passed"]
    assert outcomes["fails"]["found"] == 1
    assert outcomes["reads"]["kernels_digest"] == kernels_digest()
    assert (tmp_path / "log").read_text().count("====") == len(steps)
    assert "ZeroDivisionError" in outcomes["fails"]["output"]
    assert outcomes["reads"]["output"] == "fails hangs cannot"


def test_no_step_starts_after_the_deadline_or_loses_its_earlier_result(tmp_path):
    path, trace = tmp_path / "a.json", tmp_path / "started"
    late = Step("late", python(f"open({str(trace)!r}, 'w')"), 60)
    header = {"environment": {}, "steps": {"late": {"status": "passed"}}}
    assert not gpu_check.check([late], header, path, tmp_path / "log", 0)
    assert not trace.exists()
    assert json.loads(path.read_text())["steps"] == header["steps"]


def test_untimed_steps_run_side_by_side(tmp_path):
    flag = str(tmp_path / "flag")
    waits = python(f"import os, time\nwhile not os.path.exists({flag!r}): time.sleep(0.01)")
    steps = [
        Step("waits", waits, 60, is_timed=False),
        Step("signals", python(f"open({flag!r}, 'w')"), 60, is_timed=False),
    ]
    assert [each.outcome["status"] for each in run_steps(steps, 60)] == ["passed"] * 2


def test_every_estimator_is_checked_and_timed():
    checked = {type(job.model) for job in workload.jobs(400) if isinstance(job, workload.Job)}
    timed = {
        type(GputreeNumpy(Setup(1, 1, algorithm=case.algorithm)).estimator(classes))
        for case in PLANS["estimators"].cases
        for classes in [TABLES[case.table](10).classes]
    }
    assert checked == timed == {getattr(gputree, name) for name in ESTIMATORS}


def test_the_steps_measure_all_that_the_gpus_targets_need():
    entries = [(c.name, name) for p in PLANS.values() for c in p.cases for name in c.contenders]
    for target in (each for each in SPEED_TARGETS if each.contender == "gputree-cuda"):
        assert (target.case, target.contender) in entries
        assert all(entries.count((target.case, peer)) == 1 for peer in target.peers)


def test_targets_join_steps_but_not_figures_of_other_kernels():
    def step(contender, seconds, digest):
        result = CaseResult("gpu-forest", 465_000, 30, "numpy")
        result.measured[contender] = Measurement(seconds, 1)
        return {"kernels_digest": digest, "cases": [asdict(result)]}

    def outcomes(*just_run):
        return [(v.measured, v.outcome) for v in judge_steps(steps, just_run, {"device": "H100"})]

    steps = {"own": step("gputree-cuda", 1, kernels_digest()), "peer": step("scikit-learn", 60, "")}
    assert outcomes("own", "peer") == [(1000, "MISSED"), (60, "met")]
    assert outcomes("own") == [(1000, "MISSED"), (60, "met (earlier run)")]
    steps["own"]["kernels_digest"] = "other"
    assert outcomes("peer") == []


def test_a_slow_contender_leaves_its_series(monkeypatch):
    def run_cases(cases, *_, **__):
        (case,) = cases
        measured = {name: Measurement(case.rows * int(name), 1) for name in case.contenders}
        yield CaseResult(case.name, case.rows, None, "numpy", measured=measured)

    monkeypatch.setattr(series, "run_cases", run_cases)
    cases = [Case("", "", rows, None, ("1", "2", "9"), series="s") for rows in (1, 4, 8)]
    found = [(list(r.measured), list(r.skipped)) for r in series.run_within(cases, 10, 1, None)]
    assert found == [(["1", "2", "9"], []), (["1", "2"], ["9"])]


@pytest.mark.usefixtures("executor")
def test_rehearsal_is_labelled(tmp_path):
    assert gpu_check.main(["--rehearse", "--steps", "tests", "--out", str(tmp_path)]) == 0
    record = json.loads((tmp_path / "rehearsal.json").read_text())
    assert record["rehearsal"].startswith("REHEARSAL")
    assert record["steps"]["tests"]["status"] == "skipped"


@pytest.mark.usefixtures("executor")
@pytest.mark.parametrize("same_device", [True, False])
def test_chosen_steps_join_the_same_devices_results(tmp_path, same_device):
    before = {"device": RehearsalGpu().device.name if same_device else "another", "date": "then"}
    steps = {"kernels": {"status": "failed"}, "tests": {"status": "failed"}}
    path = tmp_path / "rehearsal.json"
    path.write_text(json.dumps({"environment": before, "steps": steps}))
    assert gpu_check.main(["--rehearse", "--steps", "tests", "--out", str(tmp_path)]) == 0
    outcomes = json.loads(path.read_text())["steps"]
    assert outcomes.pop("tests")["status"] == "skipped"
    kept = {"kernels": {"status": "failed", "environment": before}}
    assert outcomes == (kept if same_device else {})


@pytest.mark.parametrize(("package", "status"), [("polars", 0), ("gputree.mistyped", 1)])
def test_only_absent_optional_packages_skip_a_file(tmp_path, package, status):
    hidden = f"import sys\nsys.modules[{package!r}] = None\nimport {package}\n"
    (tmp_path / "test_absent.py").write_text(hidden)
    passing = "import pytest\n@pytest.mark.gpu\ndef test_it(): pass\n"
    (tmp_path / "test_present.py").write_text(passing)
    command = [*gpu_check.make_step("tests", False, tmp_path).command, str(tmp_path)]
    finished = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert finished.returncode == status
    assert "1 passed" in finished.stdout


@pytest.mark.usefixtures("executor")
def test_workload_fails_if_a_kernel_never_runs(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["workload", "--rehearse"])
    monkeypatch.setattr(workload, "jobs", lambda rows: [])
    with pytest.raises(AssertionError, match="group_sums"):
        workload.main()


def test_rehearsal_stays_out_of_the_results():
    with pytest.raises(SystemExit):
        gpu_check.main(["--rehearse", "--out", str(gpu_check.RESULTS)])


@pytest.mark.usefixtures("executor")
def test_profile_sees_launches_and_syncs():
    profile = kernel_times.profile(
        RehearsalGpu(), Case("small", "continuous", 300, 8, (), "device")
    )
    assert profile["launches"] > 0 < profile["syncs"]
    assert 1 <= profile["mean_leaf_depth"] <= profile["depth"] <= 8
    assert all(kernel in format_profile(profile) for kernel in profile["kernels"])


@pytest.mark.parametrize(
    ("summary", "status"),
    [
        ("ERROR SUMMARY: 0 errors", "passed"),
        ("RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)", "passed"),
        ("RACECHECK SUMMARY: 2 hazards displayed (0 errors, 2 warnings)", "failed"),
    ],
)
def test_sanitizer_warnings_fail(summary, status):
    assert sanitizer._run("tool", python(f"print('========= {summary}')"))["status"] == status


def test_the_gpu_must_keep_winning():
    def rung(rows, cuda_seconds):
        measured = {
            "gputree-numpy": Measurement(1, 1),
            "gputree-cuda": Measurement(cuda_seconds, 1),
        }
        return CaseResult("ladder", rows, 8, "numpy", measured=measured, series="8")

    ladder = list(map(rung, [10, 100, 1000, 10_000], [0.5, 2, 0.5, 0.1]))
    assert gpu_wins_from(ladder, {}) == {"8": {"gputree-numpy": 1000}}
    assert gpu_wins_from(ladder, {"gputree-cuda": 0.7}) == {"8": {"gputree-numpy": 10_000}}
    assert gpu_wins_from(ladder[:2], {}) == {"8": {"gputree-numpy": None}}
