"""The ONNX model gives `predict`'s answer on every row, in onnxruntime."""

import sys

import numpy as np
import onnx
import onnxruntime
import pyarrow as pa
import pytest
from sklearn.base import is_classifier

import gputree
from gputree import DecisionTreeClassifier, DecisionTreeRegressor, export_onnx
from tests.export import shipping
from tests.export.shipping import COLUMNS, ESTIMATORS, FORESTS, TEXTS, case


def run(exported, inputs):
    onnx.checker.check_model(exported, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported.SerializeToString(), options)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


def inputs_of(exported, X):
    """Built from the raw values and the declared types alone, as a user without gputree would."""
    declared = {each.name: each.type.tensor_type.elem_type for each in exported.graph.input}
    if list(declared) == ["X"]:
        return {"X": np.column_stack([c.cast(pa.float64()).to_numpy() for c in X.columns])}
    inputs = {}
    for name, column in zip(X.column_names, X.columns, strict=True):
        dtype = onnx.helper.tensor_dtype_to_np_dtype(declared[name])
        if pa.types.is_time(column.type):
            column = column.cast(pa.time64("ns"))
        if pa.types.is_temporal(column.type):
            column = column.cast(f"int{column.type.bit_width}")
        if dtype == np.float64:
            inputs[name] = column.cast(pa.float64()).to_numpy()
        else:
            inputs[name] = column.fill_null("" if dtype.kind == "O" else 0).to_numpy().astype(dtype)
            inputs[f"{name}_missing"] = column.is_null().to_numpy()
    return inputs


def assert_agrees(model, X):
    exported = export_onnx(model)
    found = run(exported, inputs_of(exported, X))
    assert found["label" if is_classifier(model) else "value"].tolist() == model.predict(X).tolist()
    if is_classifier(model):
        tolerance = 1e-14 if hasattr(model, "tree_") and model.tree_.shares_missing else 0
        np.testing.assert_allclose(found["probabilities"], model.predict_proba(X), 0, tolerance)


@pytest.mark.parametrize("name", COLUMNS)
def test_every_column_type(name):
    for kind, missing in shipping.SINGLE_COLUMN_CASES:
        assert_agrees(*case(kind, name, missing=missing))


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("names", shipping.MIXED_COLUMNS, ids=str)
def test_every_kind_of_tree(kind, names):
    assert_agrees(*case(kind, *names))


@pytest.mark.parametrize("forest", FORESTS)
@pytest.mark.parametrize("names", [("float64", "float32", "boolean"), ("text", "ordered", "int32")])
def test_forests(forest, names):
    X, effect = shipping.training_table(names)
    model = shipping.fit(forest(n_estimators=5, random_state=0), X, effect)
    assert_agrees(model, shipping.probes(model, X))


def test_shared_rows_that_tie_take_the_first_class():
    x = np.repeat(["a", "b", "c", "d"], [10, 20, 30, 6])
    model = gputree.C45Classifier().fit(pa.table({"x": x}), np.repeat([2, 1, 0], [30, 30, 6]))
    assert_agrees(model, pa.table({"x": [None, "a", "d", "unseen"]}))


def test_a_deep_chain():
    assert_agrees(*shipping.chain())


def test_a_large_tree_uses_the_tree_operator_and_grows_in_step():
    X = pa.table({"x": np.random.default_rng(0).normal(size=20_000)})
    model = DecisionTreeRegressor().fit(X, X["x"])
    exported = export_onnx(model)
    assert "TreeEnsemble" in {node.op_type for node in exported.graph.node}
    assert exported.ByteSize() < 30 * model.tree_.node_count
    assert_agrees(model, X)


def test_a_single_leaf_and_columns_that_no_test_uses():
    dates = pa.array([0, 1], pa.date32())
    X = pa.table({"x": [0.0, None], "text": ["a", "b"], "date": dates, "code": [None, np.nan]})
    assert_agrees(DecisionTreeRegressor(categorical_features=["code"]).fit(X, [0.1, 0.1]), X)


@pytest.mark.parametrize("name", ["text", "float64"])
def test_no_rows(name):
    model, X = case("regressor", name)
    exported = export_onnx(model)
    assert run(exported, inputs_of(exported, X[:0]))["value"].shape == (0,)


@pytest.mark.parametrize(
    "labels",
    [[False, True], [-3, 2**62 + 1], [1.0, 2.0], np.array([5, 7], np.uint8), TEXTS[-2:]],
    ids=str,
)
def test_labels_keep_their_values(labels):
    X = pa.table({"x": [0.0, 1.0]})
    assert_agrees(DecisionTreeClassifier().fit(X, labels), X)


def test_several_outputs():
    X, effect = shipping.training_table(["float64", "text"])
    y = np.column_stack([effect % 3, effect % 5 + 10])
    assert_agrees(DecisionTreeRegressor(max_depth=4).fit(X, y), X)
    model = DecisionTreeClassifier(max_depth=4).fit(X, y)
    exported = export_onnx(model)
    found = run(exported, inputs_of(exported, X))
    for output in range(2):
        assert np.array_equal(found[f"label_{output}"], model.predict(X)[:, output])
        assert np.array_equal(found[f"probabilities_{output}"], model.predict_proba(X)[output])


def test_columns_keep_their_names_before_all_others():
    names = ["O'H", "O'H_missing", "label", "constant_0"]
    X = pa.table([["a", "b"], *[[0.0, 0.0]] * 3], names)
    exported = export_onnx(DecisionTreeClassifier().fit(X, [0, 1]))
    inputs = {name: X[name].to_numpy() for name in names} | {"O'H_missing_": np.zeros(2, bool)}
    assert run(exported, inputs)["label_"].tolist() == [0, 1]


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"gputree\[onnx\]"):
        export_onnx(case("regressor", "float64")[0])
