import json
import subprocess
import sys

import pytest

from benchmarks import REPOSITORY
from benchmarks.gpu import RehearsalGpu
from benchmarks.gpu_check import __main__ as gpu_check
from benchmarks.gpu_check import sanitizer, workload
from benchmarks.gpu_check.crossover import gpu_wins_from
from benchmarks.gpu_check.kernel_times import format_profile, profiles
from benchmarks.gpu_check.steps import Step
from benchmarks.results import CaseResult, Measurement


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
    assert not gpu_check.check(steps, {"environment": {}}, path, tmp_path)
    outcomes = json.loads(path.read_text())["steps"]
    statuses = [outcome["status"] for outcome in outcomes.values()]
    assert statuses == ["failed", "timed out", "skipped", "passed"]
    assert outcomes["fails"]["found"] == 1
    assert "ZeroDivisionError" in outcomes["fails"]["output"]
    assert outcomes["reads"]["output"] == "fails hangs cannot"


def test_no_step_starts_after_the_deadline(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu_check, "TOTAL_SECONDS", 0)
    assert not gpu_check.check([Step("late", python(""), 60)], {}, tmp_path / "a.json", tmp_path)
    assert not (tmp_path / "late.log").exists()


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
    profile = next(profiles(RehearsalGpu(), rows=300))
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
        return CaseResult("ladder", rows, 8, "numpy", measured=measured)

    ladder = list(map(rung, [10, 100, 1000, 10_000], [0.5, 2, 0.5, 0.5]))
    assert gpu_wins_from(ladder) == {"8": 1000}
    assert gpu_wins_from(ladder[:2]) == {"8": None}
