"""The CUDA backend as a user meets it: device arrays, memory, and the traffic with the host."""

import pickle

import numpy as np
import pytest

from gputree import DecisionTreeClassifier, DecisionTreeRegressor, tuning
from gputree.backends import switch
from gputree.backends.cuda import predict
from gputree.engine.problem import MAX_CLASSES
from tests.executor import CpuDevice
from tests.tables import KINDS, random_problem

on_gpu_only = pytest.mark.parametrize(
    "device", [pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True
)


@pytest.mark.parametrize("kind", [KINDS[0], KINDS[4], KINDS[6]], ids=str)
@pytest.mark.parametrize("seed", [1, 3], ids=["by-row", "by-column"])
def test_device_arrays_in_and_out(put, kind, seed):
    X, y, weights = random_problem(kind, seed, 900)
    expected = kind.model(backend="numpy").fit(X, y, weights)
    on_device = put(X), put(y), None if weights is None else put(weights)
    model = kind.model().fit(*on_device)
    assert model.backend_ == "cuda"
    assert model.tree_ == expected.tree_
    assert kind.model(backend="numpy").fit(*on_device).tree_ == expected.tree_
    for method in ["apply", "predict"] + ["predict_proba"] * bool(kind.n_classes):
        result = getattr(model, method)(on_device[0])
        assert type(result) is type(on_device[0])
        np.testing.assert_array_equal(result.get(), getattr(expected, method)(X))
    assert model.score(*on_device) == expected.score(X, y, weights)


@pytest.mark.parametrize("dtype", ["bool", "int16", "int64"])
def test_integer_cells(put, dtype):
    rng = np.random.default_rng(0)
    X = rng.integers(-3, 3, (600, 3)).astype(dtype)
    y = rng.integers(2, size=600).astype(bool)
    model = DecisionTreeClassifier().fit(put(X), put(y))
    expected = DecisionTreeClassifier(backend="numpy").fit(X.astype(float), y)
    assert model.tree_ == expected.tree_
    np.testing.assert_array_equal(model.predict(put(X)).get(), expected.predict(X))


@pytest.mark.parametrize("labels", [[-5, 0, 1, 2**62, 2**62 + 1], [-1.0, -0.0, 0.0, 3.0]], ids=str)
def test_labels_on_the_device(put, labels):
    X, y = np.arange(40, dtype=np.float32)[:, None], np.resize(labels, 40)
    model = DecisionTreeClassifier().fit(put(X), put(y))
    np.testing.assert_array_equal(model.classes_, np.unique(y))
    np.testing.assert_array_equal(model.predict(put(X)).get(), y)


def test_subnormal_targets_and_weights_on_the_device(put):
    X, y = np.float32([[0], [1], [2]]), np.float32([-1e-44, 0, 3e-42])
    model = DecisionTreeRegressor().fit(put(X), put(y), put(np.float32([1e-44] * 3)))
    np.testing.assert_array_equal(model.predict(X), y)


def test_text_labels_come_back_on_the_host(put):
    X = put(np.float32([[0], [1]]))
    assert list(DecisionTreeClassifier().fit(X, ["a", "b"]).predict(X)) == ["a", "b"]


def test_bad_device_input_is_refused(put):
    X, y = np.float32([[0, 1], [1, 2], [2, 3]]), np.array([0.0, 1, 1])
    infinite = put(np.where(X == 3, -np.inf, X))
    model = DecisionTreeClassifier().fit(put(X), put(y))
    for call, message in [
        (lambda: model.fit(infinite, y), "Column 1 of X contains infinity"),
        (lambda: model.predict(infinite), "Column 1 of X contains infinity"),
        (lambda: model.fit(put(np.array([[0], [1], [2**53 + 1]])), y), "beyond 2"),
        (lambda: model.fit(put(X[0]), y), "rows and columns"),
        (lambda: model.predict(put(X[:, :1])), "1 features"),
        (lambda: model.fit(X, put(y[:2])), "each of the 3 rows"),
        (lambda: model.fit(X, put(y / 2)), "continuous"),
        (lambda: model.fit(X, put(y * np.nan)), "NaN"),
        (lambda: model.fit(X, y, put(y - 1)), "negative"),
        (lambda: DecisionTreeRegressor().fit(X, put(y * np.nan)), "NaN"),
        (lambda: DecisionTreeRegressor().fit(X, put(y - np.inf)), "infinity"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_too_many_labels_are_refused(put):
    y = np.arange(MAX_CLASSES + 50.0)
    with pytest.raises(ValueError, match="distinct labels"):
        DecisionTreeClassifier().fit(put(y[:, None]), put(y))


def test_host_rows_are_predicted_in_pieces(device, monkeypatch):
    X, y, _ = random_problem(KINDS[0], 3, 1000, n_features=4)
    model = DecisionTreeClassifier(backend="cuda").fit(X, y)
    expected = model.predict_proba(X)
    monkeypatch.setattr(switch, "AUTO_MIN_CELLS", 0)
    monkeypatch.setattr(predict, "PIECE_BYTES", 12_000)
    np.testing.assert_array_equal(model.predict_proba(X), expected)
    assert (predict._upload_routes, (device, X.dtype)) in model.tree_.cache._entries


def test_a_gpu_model_predicts_without_one(put, monkeypatch):
    X, y, _ = random_problem(KINDS[0], 1, 300)
    model = DecisionTreeClassifier().fit(put(X), y)
    expected = model.predict(put(X)).get()
    saved = pickle.dumps(model)
    assert b"cupy" not in saved
    assert b"DeviceArray" not in saved
    monkeypatch.setattr(switch, "AUTO_MIN_CELLS", 0)
    monkeypatch.setattr(switch, "gpu_problem", lambda: "no GPU")
    monkeypatch.setattr(switch, "cuda_backend", None)
    np.testing.assert_array_equal(pickle.loads(saved).predict(X), expected)


@pytest.mark.parametrize("kind", [KINDS[0], KINDS[6]], ids=str)
def test_launches_and_syncs_per_level_are_few(executor, kind):
    X, y, weights = random_problem(kind, 2, 6000, n_features=4)
    with tuning.override(small_node_rows=32):
        model = kind.model(backend="cuda", max_depth=12).fit(X, y, weights)
    assert model.tree_.node_count > 300
    assert max(executor.launches.values()) <= 2 * 13
    assert executor.launches.total() <= 21 * 13
    assert executor.syncs <= 5 * 13 + 1  # three to grow a level, two to fetch it


def test_rows_never_visit_the_host(executor):
    X, y, _ = random_problem(KINDS[0], 2, 20_000, n_features=4)
    X, y = executor.put(X), executor.put(y)
    DecisionTreeClassifier(max_depth=3).fit(X, y).predict_proba(X)
    assert executor.bytes_in + executor.bytes_out < 5000


def test_memory_stays_within_the_budget(executor):
    X = np.random.default_rng(0).standard_normal((20_000, 28), np.float32)
    y = np.random.default_rng(1).integers(2, size=len(X))
    budget = 1 << 20
    with tuning.override(memory_budget=budget, max_bins=8):  # noise in wide bins: all of it is live
        DecisionTreeClassifier(backend="cuda", max_depth=3).fit(X, y)
    assert executor.peak_bytes <= 1.5 * X.nbytes + 48 * len(X) + budget
    assert executor.live_bytes == 0


def test_data_that_cannot_fit_is_refused_with_its_size(executor):
    X = np.zeros((100_000, 28), np.float32)
    with (
        switch.use_device(CpuDevice(memory_bytes=8 << 20)),
        pytest.raises(MemoryError, match=r"needs 1\d MiB of GPU memory, .* has 8 MiB free"),
    ):
        DecisionTreeClassifier(backend="cuda").fit(X, np.arange(len(X)) % 2)


@on_gpu_only
def test_more_than_two_billion_cells(device):
    import cupy

    if device.free_bytes() < 16 << 30:
        pytest.skip("needs 16 GiB of GPU memory")
    X = cupy.random.default_rng(0).random((36_000_000, 64), dtype=cupy.float32)
    y = (X[:, 63] > 0.3) & (X[:, 1] > 0.1)
    model = DecisionTreeClassifier(max_depth=2).fit(X, y)
    assert X.size > 2**31
    assert bool((model.predict(X) == y).all())


@on_gpu_only
def test_strided_views_streams_and_half_floats(device):
    import cupy

    X, y, _ = random_problem(KINDS[0], 2, 4000, n_features=6)
    expected = DecisionTreeClassifier(backend="numpy").fit(X[::-2, 1::2], y[::-2]).tree_
    with cupy.cuda.Stream(non_blocking=True):
        views = cupy.asarray(X)[::-2, 1::2], cupy.asarray(y)[::-2]
        for backend in ("cuda", "numpy"):
            assert DecisionTreeClassifier(backend=backend).fit(*views).tree_ == expected
    half = X.clip(-100, 100).astype(np.float16)
    assert (
        DecisionTreeClassifier().fit(cupy.asarray(half), y).tree_
        == DecisionTreeClassifier().fit(half, y).tree_
    )


@on_gpu_only
def test_torch_tensors_come_back_as_tensors(device):
    torch = pytest.importorskip("torch")
    X, y, _ = random_problem(KINDS[0], 2, 4000)
    tensors = torch.tensor(X, device="cuda", requires_grad=True), torch.tensor(y, device="cuda")
    predicted = DecisionTreeClassifier().fit(*tensors).predict(tensors[0])
    assert predicted.is_cuda
    np.testing.assert_array_equal(predicted.cpu(), DecisionTreeClassifier().fit(X, y).predict(X))
