"""Files and pickles that versions 0.2.0 to 0.4.0 made of each estimator. Never regenerate them."""

import json
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import is_classifier

import gputree
from gputree.estimators import saving
from gputree.storage.model_file import read_model_file, write_model_file
from tests.storage.test_saving import FIXTURES, X20, Y20, fixture_table

RELEASED, EXPECTED = {}, {}
for version in ("v1", "0.3.0", "0.4.0"):
    with zipfile.ZipFile(FIXTURES / f"every-estimator-{version}.zip") as archive:
        RELEASED |= {f"{version}-{name}": archive.read(name) for name in archive.namelist()}
    expected = json.loads(RELEASED.pop(f"{version}-expected.json"))
    EXPECTED |= {f"{version}-{name}": each for name, each in expected.items()}


def released_table(model):
    """The models were fitted on the first 80 rows."""
    X, n = fixture_table(), np.arange(120)
    X["depth"] = n * 53 % 97 / 10
    y = (n % 5 < 2) * 2 + n % 3 + 3 * X["share"].fillna(0.5).to_numpy() + X["depth"].to_numpy() / 3
    labels = np.array(["low", "mid", "high"])[np.digitize(y, [4, 6])]
    return X, labels if is_classifier(model) else y


def opened(name, folder):
    if name.endswith(".pickle"):
        return pickle.loads(RELEASED[name])
    (folder / name).write_bytes(RELEASED[name])
    return gputree.load(folder / name)


@pytest.mark.parametrize("name", RELEASED)
def test_they_predict_and_go_on_learning_as_they_did(name, tmp_path):
    model, expected = opened(name, tmp_path), EXPECTED[name.rpartition(".")[0]]
    X, y = released_table(model)
    assert model.predict(X).tolist() == expected["predictions"]
    assert_allclose(model.feature_importances_, expected["importances"], rtol=1e-12)
    assert type(model).__name__ in model.describe()
    model.save(tmp_path / "again")
    assert gputree.load(tmp_path / "again").predict(X).tolist() == expected["predictions"]
    if hasattr(model, "partial_fit"):
        model.set_params(backend="numpy").partial_fit(X[80:], y[80:])
        assert model.predict(X).tolist() == expected["after_more_rows"]


@pytest.mark.parametrize(
    "name", [name for name in RELEASED if name.endswith(".gputree") and name.startswith("v1")]
)
def test_every_newer_parameter_is_declared(name, tmp_path):
    parameters = opened(name, tmp_path).get_params(deep=False)
    newer = parameters.keys() - read_model_file(tmp_path / name).estimator["parameters"].keys()
    assert {each: parameters[each] for each in newer} == saving.implied_parameters(
        opened(name, tmp_path)
    )


def test_a_pickle_opens_before_anything_has_imported_gputree():
    tree = b"cgputree.multiway_tree\nMultiwayTree\n."
    code = f"import pickle; print(pickle.loads({tree!r}).__module__)"
    found = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert found.strip() == "gputree.tree.multiway"


def test_a_parameter_that_a_model_lacks_gets_its_declared_value(monkeypatch, tmp_path):
    monkeypatch.setattr(saving, "ADDED_PARAMETERS", {"max_depth": 7, "n_estimators": 3})
    model, path = gputree.DecisionTreeClassifier(max_depth=2).fit(X20, Y20), tmp_path / "model"
    model.save(path)
    assert gputree.load(path).max_depth == pickle.loads(pickle.dumps(model)).max_depth == 2

    contents = read_model_file(path)
    del contents.estimator["parameters"]["max_depth"], model.max_depth
    write_model_file(path, contents)
    for older in (gputree.load(path), pickle.loads(pickle.dumps(model))):
        assert older.max_depth == 7
        assert not hasattr(older, "n_estimators")
