"""What can be read, drawn and shipped of a boosted model, and of its trees."""

import copy
from functools import cache

import numpy as np
import pytest
from matplotlib.patches import StepPatch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError

import gputree
from gputree import GradientBoostingClassifier as Classifier
from gputree import GradientBoostingRegressor as Regressor
from tests.export import shipping
from tests.export.test_forest_exports import EFFECT, ONE_TREE, X, axes
from tests.export.test_onnx import assert_agrees

NUMBERS = np.random.default_rng(0).normal(size=(120, 3)).astype(np.float32)
AMOUNT = NUMBERS[:, 0] * 3.0 + np.sin(NUMBERS[:, 1] * 4)
# The estimator, its number of classes, and its parameters.
KINDS = {
    "two classes": (Classifier, 2, {}),
    "four classes": (Classifier, 4, {"subsample": 0.7}),
    "exponential": (Classifier, 2, {"loss": "exponential"}),
    "classes from zero": (Classifier, 4, {"init": "zero", "learning_rate": 900.0}),
    "squared": (Regressor, 0, {"n_iter_no_change": 2}),
    "absolute": (Regressor, 0, {"loss": "absolute_error"}),
    "huber": (Regressor, 0, {"loss": "huber", "init": "zero"}),
    "quantile": (Regressor, 0, {"loss": "quantile", "alpha": 0.8}),
}


@cache
def boosted(kind, is_numeric=False):
    estimator, n_classes, parameters = KINDS[kind]
    table, y = (NUMBERS, AMOUNT) if is_numeric else (X, EFFECT)
    if n_classes:
        y = np.array(list("abcd"))[np.quantile(y, [0.3, 0.5, 0.8][: n_classes - 1]).searchsorted(y)]
    return estimator(n_estimators=3, random_state=0, **parameters).fit(table, y)


@pytest.mark.parametrize("export", ONE_TREE.values(), ids=ONE_TREE)
def test_one_tree_exports_say_how_to_pick_a_tree(export):
    model = boosted("four classes")
    with pytest.raises(ValueError, match=r"estimators_\[i, k\]` .* 0 to 2 and .* 0 to 3"):
        export(model)
    with pytest.raises(ValueError, match=r"estimators_\[i, 0\]` with the round i from 0 to 2\."):
        export(boosted("huber"))
    with pytest.raises(TypeError, match=r"one tree is `estimators_\[i, k\]`"):
        export(model.estimators_[0])
    assert export(model.estimators_[2, 1]) != export(model.estimators_[0, 3])


def test_the_values_that_trees_show_add_up_to_the_score():
    model, total = boosted("two classes"), 0
    for [tree] in model.estimators_:
        lines = gputree.explain(tree, X, decimals=12)
        total += np.array([float(line.split("value: ")[1].split()[0]) for line in lines])
    assert_allclose(model.initial_scores_ + 0.1 * total, model.decision_function(X), atol=1e-9)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("four classes", "Rounds       3; each adds 4 trees times 0.1\n"),
        ("four classes", "Size         12 trees of depth up to 3"),
        ("four classes", f"4 classes: a ({np.mean(np.quantile(EFFECT, 0.3) >= EFFECT):.1%})"),
        ("classes from zero", f"4 classes: a ({np.mean(np.quantile(EFFECT, 0.3) >= EFFECT):.1%})"),
        ("squared", "270 rows, 3 columns\n             more rows were held out"),
        ("absolute", f"a number, median {np.median(EFFECT):g}\n"),
        ("huber", f"a number, median {np.median(EFFECT):g}\n"),
        ("quantile", f"a number, 0.8 quantile {np.quantile(EFFECT, 0.8):g}\n"),
    ],
)
def test_describe(kind, expected):
    assert expected in boosted(kind).describe()


def test_describe_gives_the_last_losses_and_tells_weights_from_bags():
    model = boosted("four classes")
    losses = f"log loss: training {model.train_score_[-1]:.5g}, out of bag {model.oob_score_:.5g}\n"
    assert losses in model.describe()
    assert "by weight" not in model.describe()
    assert "Out of bag" not in model.describe()
    weighted = Classifier(n_estimators=1, class_weight="balanced").fit(NUMBERS, AMOUNT > 2)
    assert "by weight: False (50.0%), True (50.0%)" in weighted.describe()


@pytest.mark.parametrize("kind", ["four classes", "quantile"])
def test_importances_and_regions_are_drawn(kind):
    model = boosted(kind)
    bars = gputree.plot_importances(model, ax=axes()).patches
    assert [bar.get_width() for bar in bars] == sorted(model.feature_importances_)[::-1]
    ax = gputree.plot_fit(model, X, model.predict(X), features=["date", "text"], ax=axes())
    assert len(np.unique(ax.collections[0].get_array())) > 1


def test_the_steps_are_the_predictions():
    x = np.linspace(0, 10, 50)[:, None]
    model = Regressor(n_estimators=3).fit(x, np.sin(x[:, 0]))
    patches = gputree.plot_fit(model, x, ax=axes()).patches
    values, edges, _ = next(each for each in patches if isinstance(each, StepPatch)).get_data()
    assert_allclose(values, model.predict((edges[1:, None] + edges[:-1, None]) / 2))


def drawn_losses(model):
    return {line.get_label(): line for line in gputree.plot_losses(model, ax=axes()).lines}


def test_plot_losses_draws_each_history_and_marks_the_best_round():
    model = Regressor(n_estimators=6, subsample=0.5, learning_rate=1.0, random_state=0)
    model.fit(NUMBERS[:60], AMOUNT[:60], X_val=NUMBERS[60:], y_val=AMOUNT[60:])
    *curves, (label, mark) = drawn_losses(model).items()
    assert {rows: line.get_xydata().T.tolist() for rows, line in curves} == {
        "training": [[1, 2, 3, 4, 5, 6], model.train_score_.tolist()],
        "out of bag": [[1, 2, 3, 4, 5, 6], model.oob_scores_.tolist()],
        "held out": [[1, 2, 3, 4, 5, 6], model.validation_score_.tolist()],
    }
    assert mark.get_xdata()[0] == model.validation_score_.argmin() + 1
    assert f"{model.validation_score_.min():.4g}" in label
    assert list(drawn_losses(boosted("huber"))) == ["training"]


def test_plot_losses_leaves_out_the_rounds_that_had_no_such_rows():
    model = Regressor(n_estimators=2, warm_start=True, random_state=0).fit(NUMBERS, AMOUNT)
    model.set_params(n_estimators=3, subsample=0.5)
    model.fit(NUMBERS, AMOUNT, X_val=NUMBERS, y_val=AMOUNT)
    for rows in ("out of bag", "held out"):
        assert np.isnan(drawn_losses(model)[rows].get_ydata()).tolist() == [True, True, False]


def test_plot_losses_needs_a_fitted_boosted_model():
    with pytest.raises(NotFittedError):
        gputree.plot_losses(Regressor())
    with pytest.raises(TypeError, match="DecisionTreeRegressor is not boosted"):
        gputree.plot_losses(boosted("huber")[0, 0])


@pytest.mark.filterwarnings("ignore:.*not seen in training")
@pytest.mark.parametrize("kind", KINDS)
def test_onnx_gives_the_same_bits(kind):
    assert_agrees(boosted(kind), shipping.probes(boosted(kind), X))


@pytest.mark.parametrize("y", [EFFECT * 1e-60, np.ones(len(EFFECT))], ids=["tiny", "constant"])
def test_onnx_of_numbers_with_gaps(y):
    table = shipping.training_table(("float64", "float32"))[0]
    model = Regressor(n_estimators=2).fit(table, y)
    assert_agrees(model, shipping.probes(model, table))


@pytest.mark.parametrize("kind", KINDS)
def test_scikit_learn_predicts_the_same(kind):
    model = copy.copy(boosted(kind, is_numeric=True))
    converted = gputree.to_sklearn(model.set_params(learning_rate=0.5), NUMBERS)
    assert type(converted).__name__ == type(model).__name__
    assert converted.estimators_.shape == model.estimators_.shape
    assert_array_equal(converted.train_score_, model.train_score_)
    assert_array_equal(converted.apply(NUMBERS), model.apply(NUMBERS))
    method = "predict_proba" if is_classifier(model) else "predict"
    expected = getattr(model, method)(NUMBERS)
    *_, last_stage = getattr(converted, f"staged_{method}")(NUMBERS)
    assert_allclose([getattr(converted, method)(NUMBERS), last_stage], [expected] * 2, atol=1e-12)


def test_scikit_learn_can_add_rounds():
    model = boosted("absolute", is_numeric=True)
    converted = gputree.to_sklearn(model).set_params(warm_start=True, n_estimators=5)
    assert converted.fit(NUMBERS, AMOUNT).train_score_[4] < model.train_score_[2]


def test_rows_that_scikit_learn_cannot_predict_are_refused():
    with pytest.raises(ValueError, match="X has missing values"):
        gputree.to_sklearn(boosted("squared", True), np.where(NUMBERS > 2, np.nan, NUMBERS))
    with pytest.raises(ValueError, match="takes only floats"):
        gputree.to_sklearn(boosted("squared"))


def test_nothing_is_exported_without_the_users_own_first_model():
    model = Regressor(n_estimators=1, init=gputree.DecisionTreeRegressor(max_depth=1))
    message = "correct its `init`, a DecisionTreeRegressor"
    for export in (gputree.export_onnx, gputree.to_sklearn):
        with pytest.raises(ValueError, match=message):
            export(model.fit(NUMBERS, AMOUNT))
    with pytest.raises(ValueError, match=message):
        gputree.plot_fit(model.fit(X, EFFECT), X, ax=axes())
    assert f"a number, mean {EFFECT.mean():.6g}\n" in model.describe()
