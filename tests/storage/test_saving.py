import datetime as dt
import json
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from pathlib import Path
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal, assert_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, PredefinedSplit, RepeatedStratifiedKFold

import gputree
from gputree import DecisionTreeClassifier, DecisionTreeRegressor, export_text
from gputree.storage.withholding import without_unread_values
from tests import FIXTURES
from tests.estimators.test_tables import mixed_table

X20, Y20 = np.arange(20.0)[:, None], np.arange(20) // 10


@pytest.fixture
def reloaded(tmp_path):
    def reloaded(model):
        model.save(tmp_path / "model")
        return gputree.load(tmp_path / "model")

    return reloaded


def assert_same(loaded, model):
    assert type(loaded) is type(model)
    schema = without_unread_values(model.schema_, [model.tree_])
    assert_equal(vars(loaded), vars(model) | {"schema_": schema})
    assert {k: type(v) for k, v in vars(loaded).items()} == {
        k: type(v) for k, v in vars(model).items()
    }
    assert export_text(loaded) == export_text(model)


@pytest.mark.parametrize(
    ("model", "n_outputs"),
    [
        (DecisionTreeClassifier(), 1),
        (DecisionTreeClassifier(criterion="log_loss", class_weight={0: 0.3, 2: np.float32(2)}), 1),
        (DecisionTreeClassifier(ccp_alpha="1se", cv=3, categorical_features=("count",)), 1),
        (DecisionTreeClassifier(class_weight=[{0: 1, 1: 2, 2: 3}] * 2, max_leaf_nodes=9), 2),
        (DecisionTreeClassifier(min_impurity_decrease=9.0), 1),
        (DecisionTreeRegressor(splitter="random", max_features="sqrt", random_state=0), 2),
        (DecisionTreeRegressor(criterion="poisson", max_depth=np.int64(3)), 1),
        (DecisionTreeRegressor(criterion="absolute_error", max_depth=3), 1),
    ],
    ids=str,
)
def test_a_model_comes_back_whole(backend, reloaded, model, n_outputs):
    X = mixed_table(120)
    y = np.random.default_rng(0).integers(0, 3, (len(X), n_outputs)).squeeze()
    model.set_params(backend=backend).fit(X, y)
    loaded = reloaded(model)
    assert_same(loaded, model)
    assert_array_equal(loaded.predict(X), model.predict(X))


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_monotonic_constraints(reloaded, estimator):
    y = np.random.default_rng(0).random(20) < np.arange(20) / 20
    model = estimator(monotonic_cst=np.array([1])).fit(X20, y)
    assert_same(reloaded(model), model)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([1, 2], np.uint8),
        np.array([1.0, 2.0]),
        np.array(["a", "é\n"]),
        np.array([b"a", b"b"]),
        np.array(["2020-01-01", "2021-01-01"], "M8[D]"),
        *(
            np.array(pair, object)
            for pair in (
                ["$", "\0"],
                [1, 10**30],
                [Decimal(1), Decimal("2.0")],
                [dt.date(2020, 1, 1), dt.date(2021, 1, 1)],
                [dt.timedelta(-1), dt.timedelta(microseconds=1)],
            )
        ),
    ],
    ids=repr,
)
def test_labels_and_levels_keep_their_types(reloaded, labels):
    X = labels[:, None]
    model = DecisionTreeClassifier(categorical_features=[0]).fit(X, labels)
    loaded = reloaded(model)
    assert repr(loaded.predict(X)) == repr(labels)
    assert repr(loaded.schema_) == repr(model.schema_)


DAYS = pd.to_datetime(np.arange(20) * 10, unit="D", utc=True).tz_convert("Europe/Oslo")


@pytest.mark.parametrize(
    "y",
    [
        pd.cut(X20[:, 0], 2),
        pd.cut(X20[:, 0], [-1, 9, 20]),
        pd.cut(X20[:, 0], [-np.inf, 9, np.inf], right=False),
        pd.cut(DAYS, 3),
        pd.cut(DAYS - DAYS[0], 2),
        pd.period_range("2020-01", periods=2, freq="Q-MAR")[Y20],
        DAYS.as_unit("ns")[Y20] + pd.Timedelta(1),
        np.array([pd.Timedelta(1), pd.Timedelta(2)], object)[Y20],
        np.array([UUID(int=1), UUID(int=2)])[Y20],
        np.array([Fraction(1, 3), Fraction(2)])[Y20],
        Y20.astype("M8[10s]"),
    ],
    ids=lambda y: repr(y[0]),
)
def test_other_labels_keep_their_types(tmp_path, y):
    model = gputree.IncrementalTreeClassifier().fit(X20, y)
    for resumable in (False, True):
        model.save(tmp_path / "model", resumable)
        loaded = gputree.load(tmp_path / "model")
        assert repr(loaded.predict(X20)) == repr(model.predict(X20))
    assert loaded.partial_fit(X20, y).score(X20, y) == 1


@pytest.mark.parametrize(
    "labels",
    [
        np.fromiter(Enum("Answer", "NO YES", type=int), object),
        np.fromiter(Enum("Answer", {"NO": "n", "YES": "y"}, type=str), object),
        np.array([1, 2], np.longdouble),
    ],
    ids=repr,
)
def test_some_labels_come_back_as_equal_plain_values(reloaded, labels):
    loaded = reloaded(DecisionTreeClassifier().fit(X20, labels[Y20]))
    assert loaded.predict(X20).tolist() == labels[Y20].tolist()


def test_any_other_label_is_saved_as_text_with_a_warning(reloaded):
    model = DecisionTreeClassifier().fit(X20, np.array([Path("a"), Path("b")])[Y20])
    with pytest.warns(UserWarning, match="Path.*as text, such as 'a'"):
        assert reloaded(model).predict(X20).tolist() == ["a"] * 10 + ["b"] * 10


def test_classes_renamed_with_a_list(reloaded):
    model = DecisionTreeClassifier().fit(X20, Y20)
    model.classes_ = ["no", "yes"]
    assert_array_equal(reloaded(model).predict(X20), model.predict(X20))


@pytest.mark.parametrize(
    "cv", [KFold(3, shuffle=True, random_state=1), RepeatedStratifiedKFold(n_splits=2, n_repeats=2)]
)
def test_splitters_and_random_states(reloaded, cv):
    model = DecisionTreeClassifier(ccp_alpha="cv", cv=cv, random_state=np.random.RandomState(0))
    loaded = reloaded(model.fit(X20, Y20))
    assert repr(loaded.cv) == repr(cv)
    assert loaded.random_state.random() == model.random_state.random()


def test_another_splitter_is_left_out_with_a_warning(reloaded):
    model = DecisionTreeClassifier(ccp_alpha="cv", cv=PredefinedSplit(np.arange(20) % 2))
    with pytest.warns(UserWarning, match="cv is a PredefinedSplit"):
        assert reloaded(model.fit(X20, Y20)).cv == DecisionTreeClassifier().cv


def test_notes_are_kept(reloaded):
    model = DecisionTreeClassifier().fit(X20, Y20)
    model.notes_ = {"target": "y", "odd": {"$": (np.inf, None)}}
    assert reloaded(model).notes_ == model.notes_


def test_a_chain_1499_deep(reloaded):
    X, y = np.arange(1500.0)[:, None], np.arange(1500) % 2
    assert_array_equal(reloaded(DecisionTreeClassifier().fit(X, y)).predict(X), y)


def test_the_same_model_gives_the_same_bytes(tmp_path):
    for name in "ab":
        DecisionTreeClassifier().fit(X20, Y20).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_what_cannot_be_saved(tmp_path):
    class Subclass(DecisionTreeClassifier):
        pass

    paths = np.array([Path("a"), Path("b")])
    with pytest.raises(NotFittedError):
        DecisionTreeClassifier().save(tmp_path / "model")
    with pytest.raises(TypeError, match="Subclass"):
        Subclass().fit(X20, Y20).save(tmp_path / "model")
    with pytest.raises(ValueError, match=r"cannot hold a value of type .*Path"):
        gputree.IncrementalTreeClassifier().fit(X20, paths[Y20]).save(tmp_path / "model", True)
    assert not list(tmp_path.iterdir())


def fixture_table():
    """The version-1 files were fitted on the even rows of this. Never regenerate them."""
    n = np.arange(120)
    sizes = ["S", "M", "L"]
    X = pd.DataFrame(
        {
            "city": np.array(["Oslo", "Åre", "O'H", "Rome", "Lima"])[n % 5],
            "size": pd.Categorical.from_codes(n % 3, sizes, ordered=True),
            "flag": pd.array(n % 7 < 3),
            "share": n * 37 % 101 / 101,
            "stamp": pd.to_datetime(2**60 + n * 13 % 31, utc=True).tz_convert("Europe/Oslo"),
            "id": pd.array(2**62 + n * 7 % 23),
        }
    )
    X.loc[n % 8 == 1, "city"] = "Unseen"
    return X.mask((n[:, None] + 5 * np.arange(6)) % 11 == 0)


@pytest.mark.parametrize("name", ["classifier", "regressor"])
def test_version_1_files_still_predict(name):
    expected = json.loads((FIXTURES / "predictions-v1.json").read_text())[name]
    model = gputree.load(FIXTURES / f"{name}-v1.gputree")
    assert model.predict(fixture_table()).tolist() == expected
