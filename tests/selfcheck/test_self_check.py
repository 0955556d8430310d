"""A GPU is held to NumPy's results the first time that it meets each kind of problem."""

import re
from collections import Counter

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.base import clone

import gputree
from gputree import BackendUnavailableError, DecisionTreeClassifier, DecisionTreeRegressor, tuning
from gputree.backends import switch
from gputree.selfcheck import check
from gputree.selfcheck.sample import Kind, sample_like
from tests.conftest import open_device
from tests.executor import T4, CpuDevice

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 3))
X[:, 2] = RANDOM.integers(4, size=60)
TARGET = np.exp(X[:, 0]) + X[:, 2] % 2
TWO, THREE = 1 * (TARGET > 1.5), np.digitize(TARGET, [1, 2])
WEIGHTS = RANDOM.uniform(1, 2, 60)
UNORDERED = {"categorical_features": [2]}

# An estimator of each family, with its data.
FAMILIES = {
    "cart": (DecisionTreeClassifier(**UNORDERED), X, TWO),
    "forest": (gputree.RandomForestClassifier(20, max_depth=2, oob_score=True), X, TWO),
    "boosting": (gputree.GradientBoostingClassifier(n_estimators=2, subsample=0.8), X, TWO),
    "incremental": (gputree.IncrementalTreeClassifier(), X, TWO),
    "oblique": (gputree.ObliqueTreeClassifier(), X, TWO),
    "linear": (gputree.LinearTreeRegressor(), X, TARGET),
    "id3": (gputree.ID3Classifier(), X, THREE),
    "c45": (gputree.C45Classifier(**UNORDERED), X, THREE),
    "chaid": (gputree.CHAIDRegressor(), X, TARGET),
    "hoeffding": (gputree.HoeffdingTreeClassifier(grace_period=10), X, TWO),
}
VARIANTS = {
    "entropy": (DecisionTreeClassifier(criterion="entropy"), X.astype("f4"), THREE, WEIGHTS),
    "regression": (DecisionTreeRegressor(**UNORDERED), X, TARGET),
    "bytes": (DecisionTreeClassifier(), X.astype("i1"), np.c_[TWO, THREE]),
    "classes": (DecisionTreeClassifier(), np.tile(X, (10, 1)), np.arange(600) % 257),
    "sparse": (DecisionTreeRegressor(criterion="poisson"), csr_array(X), np.c_[TARGET, TARGET]),
    "monotonic": (DecisionTreeRegressor(monotonic_cst=[1, 0, 0]), X.astype("i8"), TARGET),
    "extra-trees": (gputree.ExtraTreesRegressor(2, max_features=2, **UNORDERED), X, TARGET),
    "balanced": (gputree.RandomForestClassifier(2, class_weight="balanced_subsample"), X, TWO),
    "oblique-weights": (gputree.ObliqueTreeRegressor(**UNORDERED), X, TARGET, WEIGHTS),
    "c45-gaps": (gputree.C45Classifier(), np.where(X < -1, np.nan, X), TWO),
}
CASES = FAMILIES | VARIANTS


def fit(case, backend):
    model, *data = CASES[case]
    seed = {"random_state": 0} if "random_state" in model.get_params() else {}
    return clone(model).set_params(backend=backend, **seed).fit(*data)


def trees(model):
    return model._trees()


def without(kernel):
    """An edit for the executor, after which this kernel does nothing."""
    start = re.compile(rf"__launch_bounds__\([^{{;]*\)\s+{kernel}\([^{{]*\{{")
    return lambda source: start.sub(r"\g<0> return;", source)


def new_process():
    check._failures.clear()
    switch._warn_once.cache_clear()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Where the results are kept."""
    monkeypatch.setenv("CUPY_CACHE_DIR", str(tmp_path))
    new_process()
    yield tmp_path / "gputree"
    new_process()


@pytest.fixture
def card(executor, monkeypatch):
    """Has the device in use checked like a real card, and every job worth sending to it."""
    monkeypatch.setattr(switch, "gpu_identity", lambda: "Pretend card")
    monkeypatch.setattr(switch, "AUTO_MIN_CELLS", 0)


@pytest.fixture
def verdicts(card, monkeypatch):
    """Stands in for the comparison, which gives the last of these; each one that runs adds one."""
    given = [True]
    monkeypatch.setattr(check, "_agrees", lambda *_: given.append(given[-1]) or given[-1])
    return given


def test_a_device_given_by_use_device_is_not_checked(executor, folder):
    fit("cart", "cuda")
    assert executor.launches["histogram"] == 0
    assert not folder.exists()


@pytest.mark.parametrize("case", ["cart", "regression", "oblique", "linear", "c45", "hoeffding"])
def test_a_sound_card_passes_and_runs_no_kernel_unchecked(card, case, folder):
    with switch.use_device(device := CpuDevice(shared_bytes=T4.shared_bytes)):
        # None of these sizes may reach the check.
        with tuning.override(small_node_rows=256, max_bins=2, memory_budget=1 << 16):
            assert fit(case, "auto").backend_ == "cuda"
        with_check, device.launches = device.launches, Counter()
        fit(case, "auto")
    assert [path.suffix for path in folder.iterdir()] == [".passed"]
    checked = with_check - device.launches
    assert set(device.launches) <= set(checked)
    if case in ("cart", "regression"):
        large = {"histogram", "subtract", "scan", "refine", "sort_crowded", "subdivide"}
        assert large <= set(checked)


@pytest.mark.parametrize("case", CASES)
def test_the_sample_is_of_the_problems_kind_and_worth_growing(card, case, monkeypatch):
    problems = []
    monkeypatch.setattr(check, "failure_of", lambda *seen: problems.append(seen) or "refused")
    with pytest.raises(BackendUnavailableError, match="refused"):
        fit(case, "cuda")
    [(problem, trial)] = problems
    sample = sample_like(problem)
    assert Kind.of(sample) == Kind.of(problem)
    with np.errstate(all="ignore"):
        result = next(trial(switch.create_backend("numpy", 1), sample))
    assert np.count_nonzero(getattr(result, "n_children", result)) >= 5
    if sample.features.has_unordered and case != "hoeffding":
        assert result.is_categorical.any()


@pytest.mark.parametrize(
    ("case", "kernel"), [("cart", "refine"), ("hoeffding", "stream_histogram")]
)
def test_a_faulty_kernel_is_found(card, case, kernel):
    with switch.use_device(CpuDevice(edit=without(kernel))):
        with pytest.raises(BackendUnavailableError, match=r"Pretend card.*differ from NumPy"):
            fit(case, "cuda")
        with pytest.warns(UserWarning, match="using the CPU.*failed its self-check"):
            assert fit(case, "auto").backend_ == "numpy"


@pytest.mark.parametrize("case", FAMILIES)
def test_every_estimator_takes_the_cpu_after_a_failure(verdicts, executor, case):
    verdicts.append(False)
    with pytest.warns(UserWarning, match="differ from NumPy's") as said:
        first, second = fit(case, "auto"), fit(case, "auto")
    assert len(said) == 1
    assert first.backend_ == second.backend_ == "numpy"
    assert trees(first) == trees(fit(case, "numpy"))
    assert not executor.launches


@pytest.mark.parametrize("case", ["cart", "forest"])
def test_a_table_on_the_device_follows_to_the_cpu(verdicts, executor, case):
    verdicts.append(False)
    model = clone(CASES[case][0]).set_params(categorical_features=None, random_state=0)
    with pytest.warns(UserWarning, match="self-check"):
        found = clone(model).fit(executor.put(X), TWO, executor.put(WEIGHTS))
    assert found.backend_ == "numpy"
    assert trees(found) == trees(model.set_params(backend="numpy").fit(X, TWO, WEIGHTS))


def test_a_result_lasts_until_the_kind_the_card_or_the_kernels_change(verdicts, monkeypatch):
    def checks_in(case):
        before = len(verdicts)
        fit(case, "cuda")
        return len(verdicts) - before

    assert [checks_in("cart"), checks_in("cart"), checks_in("incremental")] == [1, 0, 1]
    new_process()
    assert checks_in("cart") == 0
    monkeypatch.setattr(switch, "gpu_identity", lambda: "Another driver")
    assert checks_in("cart") == 1
    new_process()
    monkeypatch.setattr(check, "kernels_digest", lambda: "edited")
    assert checks_in("cart") == 1


def test_a_failure_outlasts_a_pass_until_it_is_deleted(verdicts, folder):
    verdicts.append(False)
    with pytest.raises(BackendUnavailableError):
        fit("cart", "cuda")
    [failed] = folder.iterdir()
    failed.with_suffix(".passed").touch()  # by a process that checked at the same time
    new_process()
    with pytest.raises(BackendUnavailableError) as raised:
        fit("cart", "cuda")
    assert f"delete {failed}" in str(raised.value)
    failed.unlink()
    new_process()
    assert fit("cart", "cuda").backend_ == "cuda"


def test_with_nowhere_to_write_each_process_checks_once(verdicts, folder):
    folder.touch()  # stops even root from making the folder
    for _ in range(2):
        assert fit("cart", "cuda").backend_ == fit("cart", "cuda").backend_ == "cuda"
        new_process()
    assert len(verdicts) == 3


def test_an_error_fails_the_check_but_is_not_kept(card, folder):
    with (
        switch.use_device(CpuDevice(shared_bytes=1024)),
        pytest.warns(UserWarning, match="self-check.*shared memory"),
    ):
        assert fit("cart", "auto").backend_ == "numpy"
    assert not folder.exists()


def test_a_full_card_has_not_failed(card):
    with switch.use_device(CpuDevice(memory_bytes=1024)), pytest.raises(MemoryError):
        fit("cart", "auto")
    assert not check._failures


def test_sound_kernels_pass_with_random_sets_of_categories(card, executor):
    assert trees(fit("extra-trees", "cuda")) == trees(fit("extra-trees", "numpy"))
    assert list(check._failures.values()) == [None]


@pytest.mark.gpu
@pytest.mark.parametrize("case", CASES)
def test_the_real_gpu_passes(case, folder):
    open_device("gpu")
    assert trees(fit(case, "cuda")) == trees(fit(case, "numpy"))
    assert [path.suffix for path in folder.iterdir()] == [".passed"]
