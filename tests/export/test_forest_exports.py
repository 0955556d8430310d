"""What can be read and drawn of a forest, and of its trees."""

import copy
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.patches import StepPatch
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError

import gputree
from gputree.export.plots import tree_figure
from tests.export import shipping

X, EFFECT = shipping.training_table(("text", "float32", "date"))
ONE_TREE = {
    "text": gputree.export_text,
    "rules": gputree.export_rules,
    "html": gputree.export_html,
    "dot": gputree.export_graphviz,
    "sql": lambda model: gputree.export_sql(model, leaf=True),
    "picture": lambda model: [text.get_text() for text in tree_figure(model, 2).axes[0].texts],
    "pruning": lambda model: gputree.plot_pruning(model, ax=axes()).lines[0].get_xydata().tolist(),
}


def axes():
    return Figure().subplots()


@pytest.fixture(scope="module", params=shipping.FORESTS)
def forest(request):
    return shipping.fit(request.param(3, max_depth=5, random_state=0), X, EFFECT)


@pytest.mark.parametrize("export", ONE_TREE.values(), ids=ONE_TREE)
def test_one_tree_exports_take_a_member_and_no_forest(forest, export):
    with pytest.raises(ValueError, match=r"estimators_\[i\]"):
        export(forest)
    # A member's narrow types must not show.
    tree, wide = forest[1].tree_, copy.copy(forest[1])
    targets = tree.targets
    if not is_classifier(forest):
        targets = replace(targets, weight=targets.weight.astype(np.float64))
    wide.tree_ = replace(tree, feature=tree.feature.astype(np.intp), targets=targets)
    assert export(forest[1]) == export(wide)


def test_describe(forest):
    text = forest.describe()
    assert "300 rows, 3 columns" in text
    assert f"3 trees of depth up to 5, {sum(t.get_n_leaves() for t in forest)} leaves" in text
    assert ("each tree draws 300 rows" in text) == forest.bootstrap
    assert f"{forest.feature_importances_[0]:.1%}  text" in text
    with pytest.raises(NotFittedError):
        type(forest)().describe()


def test_the_out_of_bag_score_is_described_and_converted():
    numbers = shipping.training_table(("float32",))[0]
    model = gputree.RandomForestRegressor(30, oob_score=True, random_state=0).fit(numbers, EFFECT)
    assert f"Out of bag   R squared {round(model.oob_score_, 4)}" in model.describe()
    assert gputree.to_sklearn(model).oob_score_ == model.oob_score_


def test_importances_and_regions_are_drawn(forest):
    bars = gputree.plot_importances(forest, ax=axes()).patches
    assert [bar.get_width() for bar in bars] == sorted(forest.feature_importances_)[::-1]
    ax = gputree.plot_fit(forest, X, forest.predict(X), features=["date", "text"], ax=axes())
    assert len(np.unique(ax.collections[0].get_array())) > 1


def test_steps_end_at_the_thresholds_of_every_tree():
    x = np.linspace(0, 10, 50)[:, None]
    model = gputree.ExtraTreesRegressor(4, max_depth=3, random_state=0).fit(x, np.sin(x[:, 0]))
    patches = gputree.plot_fit(model, x, ax=axes()).patches
    values, edges, _ = next(each for each in patches if isinstance(each, StepPatch)).get_data()
    np.testing.assert_array_equal(values, model.predict(edges[1:, None]))
    np.testing.assert_array_equal(values, model.predict(edges[:-1, None] + 1e-9))
