"""Suspect input gets one warning, and no call changes which warnings the process shows."""

import re
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.multiclass import check_classification_targets

import gputree

pytestmark = pytest.mark.filterwarnings("error")

ANSWERS = ["no", "yes", "São Paulo", "007"] * 50
Y = np.array([0, 1, 1, 0] * 50)
CLASSIFIERS = [name for name in gputree.__all__ if name.endswith("Classifier")]


def fitted(name="DecisionTreeClassifier", answers=ANSWERS):
    model = getattr(gputree, name)()
    quick = {"n_estimators": 2, "grace_period": 50, "tie_threshold": 1.0}
    model.set_params(**{key: quick[key] for key in quick if hasattr(model, key)})
    return model.fit(table(answers), Y)


def table(answers, unread="same"):
    return pd.DataFrame({"unread": unread, "answer": answers})


@pytest.mark.parametrize("name", [*CLASSIFIERS, "LinearTreeRegressor"])
def test_every_estimator_names_a_column_of_lookalikes(name):
    model = fitted(name)
    with pytest.warns(UserWarning, match="Column 'answer' of X holds 'YES'.*'yes'") as caught:
        model.predict(table(["YES", "NO", "YES"], unread="SAME"))
    assert [each.filename for each in caught] == [__file__]


@pytest.mark.parametrize("odd", [" yes", "yes.", "Sao Paulo", "Sa\u0303o\u00a0Paulo", "7", "7.0"])
def test_one_lookalike_is_enough(odd):
    with pytest.warns(UserWarning, match=re.escape(f"holds {odd!r}")):
        fitted().predict(table([*ANSWERS, "new", "new", odd]))


@pytest.mark.parametrize("ordered", [False, True])
def test_mostly_unseen_values_are_pointed_out(ordered):
    model = fitted(answers=pd.Categorical(ANSWERS, ordered=ordered))
    with pytest.warns(UserWarning, match="'answer' of X mostly holds .* such as 'ja'"):
        model.predict(table(["nein", "ja", "ja", "no", None, None]))


@pytest.mark.parametrize(
    "answers",
    [["new"], ["new", "no"], ["no", None, None], pd.Categorical(["no"], ["no", "YES"]), [None] * 3],
)
def test_a_few_new_values_are_routine(answers):
    assert len(fitted().predict(table(answers))) == len(answers)


def test_a_lazy_prediction_warns_too():
    dd = pytest.importorskip("dask.dataframe")
    lazy = fitted().predict(dd.from_pandas(table(["YES", "no"], "SAME"), npartitions=1))
    with pytest.warns(UserWarning, match="Column 'answer'") as caught:
        lazy.compute(scheduler="synchronous")
    assert len(caught) == 1


@pytest.mark.parametrize("name", ["C45Classifier", "LinearTreeRegressor"])
def test_explain_warns_once(name):
    model = fitted(name)
    with pytest.warns(UserWarning, match="feature names|'YES'") as caught:
        gputree.explain(model, [["same", "YES"], ["same", None]])
    assert len(caught) == 2


def test_threads_leave_the_warning_filters_alone():
    model, X, before = fitted(), table(ANSWERS), list(warnings.filters)
    X = X.to_numpy().tolist()
    model.fit(X, Y)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(gputree.explain, [model] * 64, [X] * 64))
    assert warnings.filters == before


def test_only_the_command_line_sets_warning_filters():
    package = Path(gputree.__file__).parent
    for path in package.rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        assert "catch_warnings" not in source, path
        if not path.is_relative_to(package / "cli"):
            assert not re.search("filterwarnings|simplefilter|resetwarnings", source), path


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_target_of_distinct_numbers_is_warned_of_before_any_work(name, monkeypatch):
    X, y = np.arange(1000.0)[:, None], np.arange(1000)
    with pytest.warns(UserWarning, match="unique classes") as theirs:
        check_classification_targets(y)
    monkeypatch.setattr(getattr(gputree, name), "_grow", pytest.fail)
    with pytest.raises(UserWarning, match=re.escape(str(theirs[0].message))):
        getattr(gputree, name)().fit(X, y)


@pytest.mark.parametrize(("n_rows", "n_classes"), [(20, 20), (22, 11)])
def test_few_rows_or_repeated_classes_are_not(n_rows, n_classes):
    y = np.arange(n_rows) % n_classes
    assert gputree.DecisionTreeClassifier().fit(y[:, None], y).n_classes_ == n_classes
