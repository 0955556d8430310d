"""Model files that hold a tree of kind `multiway`."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_equal

import gputree
from gputree.estimators.saving import ModelFileError
from gputree.storage.model_file import read_model_file, write_model_file
from gputree.tree import CategoryRoutes
from tests import FIXTURES

ESTIMATORS = {
    "id3": gputree.ID3Classifier,
    "c45": gputree.C45Classifier,
    "chaid-classifier": gputree.CHAIDClassifier,
    "chaid-regressor": gputree.CHAIDRegressor,
}


def fixture_table():
    """The version-1 files were fitted on this, less every fifth row. Never regenerate them."""
    n = np.arange(250)
    share, city, size, tick = n * 37 % 101 / 101, n % 7 % 4, n % 3, n * 13 % 31
    X = pd.DataFrame(
        {
            "share": share,
            "city": np.where(n % 25 == 0, "Unseen", np.array(["Oslo", "Åre", "O'H", "Lima"])[city]),
            "size": pd.Categorical.from_codes(size, ["S", "M", "L"], ordered=True),
            "stamp": pd.to_datetime(2**60 + tick, utc=True),
        }
    )
    effect = np.select([share < 0.3, share < 0.6], [city % 2, 2 + (tick > 15)], 4 + (size > 0))
    return X.mask((n[:, None] + 5 * np.arange(4)) % 23 == 0), effect


def fitted(name):
    X, y = fixture_table()
    is_training = X.index % 5 > 0
    return ESTIMATORS[name]().fit(X[is_training], y[is_training])


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_loaded_model_is_the_same(name, tmp_path):
    model = fitted(name)
    model.save(tmp_path / "model")
    loaded = gputree.load(tmp_path / "model")
    assert type(loaded) is type(model)
    assert_equal(vars(loaded), vars(model))
    assert gputree.export_text(loaded) == gputree.export_text(model)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_version_1_files_still_predict(name):
    expected = json.loads((FIXTURES / "multiway-predictions-v1.json").read_text())[name]
    model = gputree.load(FIXTURES / f"{name}-v1.gputree")
    assert model.predict(fixture_table()[0]).tolist() == expected


def with_nodes(at, **values):
    def edit(tree):
        arrays = {name: getattr(tree, name).copy() for name in values}
        for name, value in values.items():
            arrays[name][at] = value
        return replace(tree, **arrays)

    return edit


def with_routes(keys=0, child=0):
    return lambda t: replace(
        t, categories=CategoryRoutes(t.categories.keys + keys, t.categories.child + child)
    )


# The root of ID3's tree cuts `share` into five intervals, so node 2 is a middle one.
@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("id3", with_nodes(0, n_children=1), "too few or too many"),
        ("id3", with_nodes(0, n_children=2**31 - 1), "too few or too many"),
        ("id3", with_nodes(0, n_children=2), "form no tree"),
        ("id3", with_nodes(0, missing_seen=99), "child that does not exist"),
        ("id3", with_nodes(0, upper_low=5, upper_high=6), "no child above"),
        ("id3", with_nodes(1, upper_low=5, upper_high=6), "no child above"),
        ("id3", with_nodes(-1, upper_low=5, upper_high=6), "no child above"),
        ("id3", with_nodes(2, upper_high=np.inf), "no child above"),
        ("id3", with_nodes(2, upper_low=-1, upper_high=-1), "out of order"),
        ("id3", with_nodes(2, upper_low=np.nan), "out of order"),
        ("id3", lambda t: replace(t, upper_low=t.upper_low[1:]), "`upper_low` has the wrong"),
        ("id3", lambda t: replace(t, shares_missing=1), "not a boolean"),
        ("id3", lambda t: replace(t, shares_missing=True), "shared values are routed"),
        ("c45", with_routes(child=9), "child that does not exist"),
        ("c45", with_routes(keys=9), "no level"),
        ("c45", with_nodes(0, missing_seen=0), "shared values are routed"),
        ("chaid-regressor", lambda t: replace(t, shares_missing=True), "numbers are shared"),
        (
            "chaid-classifier",
            lambda t: replace(t, significance=t.significance.take([0])),
            "`statistic` has the wrong",
        ),
    ],
)
def test_malformed_trees(tmp_path, name, edit, message):
    contents = read_model_file(FIXTURES / f"{name}-v1.gputree")
    write_model_file(tmp_path / "model", contents._replace(trees=[edit(contents.trees[0])]))
    with pytest.raises(ModelFileError, match=f"not a valid model: .*{message}"):
        gputree.load(tmp_path / "model")


def test_a_tree_of_another_kind_is_refused(tmp_path):
    binary = read_model_file(FIXTURES / "classifier-v1.gputree")
    estimator = read_model_file(FIXTURES / "c45-v1.gputree").estimator
    write_model_file(tmp_path / "model", binary._replace(estimator=estimator))
    with pytest.raises(ModelFileError, match="does not suit the estimator"):
        gputree.load(tmp_path / "model")
