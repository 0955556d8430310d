"""The matplotlib plots."""

import io
import runpy
import subprocess
import sys
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.dates import num2date
from matplotlib.patches import FancyBboxPatch, StepPatch
from scipy.sparse import csr_array
from sklearn.exceptions import NotFittedError
from sklearn.utils import Bunch

import gputree
from gputree import plot_fit, plot_importances, plot_pruning, plot_tree
from gputree.export.plots import tree_figure
from gputree.export.plots.distributions import Histogram, distributions
from gputree.export.reader import TreeReader
from gputree.export.segments.rows import RoutedRows, read_outcomes
from tests.export.test_layout import (
    AWKWARD,
    KINDS,
    awkward,
    broad,
    chain,
    fitted,
    mixed_table,
    one_leaf,
)

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@pytest.fixture(autouse=True)
def _no_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def svg_texts(figure):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(file := io.BytesIO(), format="svg")
    return [text.text for text in ElementTree.fromstring(file.getvalue()).findall(".//{*}text")]


def assert_tidy(ax):
    """No card or text overlaps another, sticks out of its card, or leaves the axes."""
    ax.figure.draw_without_rendering()
    cards = [each.get_window_extent() for each in ax.patches if isinstance(each, FancyBboxPatch)]
    texts = [each.get_window_extent().padded(-0.5) for each in ax.texts]

    def holds(outer, inner):
        return outer.count_contains(inner.corners()) == 4

    for boxes in (cards, texts):
        assert all(holds(ax.bbox, box) for box in boxes)
        assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert all(holds(card, text) for card in cards for text in texts if card.overlaps(text))
    return len(cards)


def steps(ax):
    return [each.get_data() for each in ax.patches if isinstance(each, StepPatch)]


def middles(edges):
    return (edges[:-1] + edges[1:]) / 2


@pytest.mark.parametrize(
    ("kind", "direction"), list(zip(KINDS, ["down", "right"] * 3, strict=True))
)
def test_nothing_overlaps(kind, direction):
    assert assert_tidy(plot_tree(fitted(kind), direction=direction)) > 10


def test_the_tree_scales_to_given_axes():
    _, (ax, _) = pyplot.subplots(1, 2, figsize=(6, 3), dpi=300)
    assert plot_tree(fitted(KINDS[0]), ax=ax, max_depth=3) is ax
    assert_tidy(ax)
    small = ax.texts[0].get_fontsize()
    ax.figure.set_size_inches(12, 6)
    assert_tidy(ax)
    assert ax.texts[0].get_fontsize() == pytest.approx(2 * small)


@pytest.mark.parametrize(("model", "n_cards"), [(chain, 31), (broad, 9), (one_leaf, 1)])
def test_extreme_shapes_make_a_modest_figure_without_pyplot(model, n_cards):
    figure = tree_figure(model())
    assert not pyplot.get_fignums()
    assert assert_tidy(figure.axes[0]) == n_cards
    assert figure.get_size_inches().max() < 25


@pytest.mark.parametrize("name", [AWKWARD[0], "$x$", r"$\frac{$", "_a"])
def test_names_stay_text(name):
    model, X = awkward(name), pd.DataFrame({name: [name, None]})
    assert svg_texts(tree_figure(model)).count(name) == 3  # test, leaf and legend
    assert name in svg_texts(plot_importances(model).figure)
    texts = svg_texts(plot_fit(model, X, [name, "z"]).figure)
    assert texts.count(name) == 2
    assert {repr(name), "missing"} <= set(texts)


def test_importances_need_no_tree_and_sum_the_rest():
    schema = fitted(KINDS[0]).schema_
    model = Bunch(feature_importances_=np.array([0.1, 0.5, 0.25, 0.15]), schema_=schema)
    ax = plot_importances(model, max_features=2)
    assert [bar.get_width() for bar in ax.patches] == [0.5, 0.25, 0.25]
    assert [t.get_text() for t in ax.get_yticklabels()] == ["plan", "joined", "2 other features"]


def test_pruning_curves():
    X, y = mixed_table()
    model = gputree.DecisionTreeClassifier(ccp_alpha="1se", cv=3).fit(X, y)
    training, held_out, chosen = plot_pruning(model).lines
    assert (held_out.get_ydata() == model.cv_results_["cv_error"]).all()
    assert chosen.get_xdata()[0] == model.get_n_leaves()
    [whole] = plot_pruning(fitted("DecisionTreeClassifier")).lines
    assert np.allclose(whole.get_xydata(), training.get_xydata())
    with pytest.raises(TypeError, match="ID3Classifier is not pruned by cost-complexity"):
        plot_pruning(fitted("ID3Classifier"))


@pytest.mark.parametrize(
    ("criterion", "risk", "loss", "curves"),
    [
        ("gini", "impurity", "Brier loss", 2),
        ("entropy", "impurity", "Brier loss", 1),
        ("entropy", "error", "error rate", 2),
    ],
)
def test_a_pruning_plot_has_one_loss(criterion, risk, loss, curves):
    X, y = mixed_table()
    model = gputree.DecisionTreeClassifier(criterion=criterion, pruning_risk=risk, ccp_alpha="cv")
    ax = plot_pruning(model.set_params(cv=3, max_depth=3).fit(X, y))
    assert (ax.get_ylabel(), len(ax.lines) - 1) == (loss, curves)
    roots = [line.get_ydata()[-1] for line in ax.lines[:-1]]
    assert roots == pytest.approx([roots[0]] * curves, rel=0.1)


def test_the_steps_are_the_leaves_and_end_at_the_thresholds():
    x = np.linspace(0, 10, 200)
    model = gputree.DecisionTreeRegressor(max_depth=4).fit(x[:, None], 0.3 * x + np.sin(x))
    assert len(steps(plot_fit(model, x[:, None]))) == 1  # no gaps, so no strip for them
    (values, edges, _), (missing, *_) = steps(plot_fit(model, np.append(x, np.nan)[:, None]))
    jumps = edges[1:-1][np.diff(values) != 0]
    assert len(jumps) == 15
    assert jumps.tolist() == sorted(model.tree_.threshold[~model.tree_.is_leaf])
    assert (values == model.predict(middles(edges)[:, None])).all()
    assert missing == model.predict([[np.nan]])


@pytest.mark.parametrize("kind", KINDS)
def test_regions_agree_with_predict_in_the_users_values(kind):
    model, (X, y) = fitted(kind), mixed_table()
    X = X.assign(plan=X.plan.mask(X.index == 1), joined=X.joined.mask(X.index == 2))
    ax = plot_fit(model, X.iloc[:, ::-1], y, features=["joined", "plan"], max_points=50)
    mesh, dots = ax.collections
    days = num2date(middles(mesh.get_coordinates()[0, :-1, 0]))
    plans = [*sorted(set(X.plan.dropna())), None]
    cells = pd.MultiIndex.from_product(
        [plans, [*(day.replace(tzinfo=None) for day in days), None]], names=["plan", "joined"]
    ).to_frame(index=False)
    for name in X.columns[[0, 3]]:
        cells[name] = X[name].astype(float).quantile(0.5, interpolation="lower")
    shown = mesh.get_array().ravel()
    assert (model.predict(cells) == (model.classes_[shown] if "Class" in kind else shown)).all()
    assert len(dots.get_offsets()) == 50


def test_probabilities_of_one_output_of_a_sparse_table():
    X = np.random.default_rng(0).integers(0, 3, (60, 3))
    y = np.column_stack([X[:, 0], X[:, 2] > 0])
    model = gputree.DecisionTreeClassifier().fit(X, y)
    _, (values, edges, _) = steps(plot_fit(model, csr_array(X), y, features=2, output=1))
    assert (values == (middles(edges) > 0.5)).all()


@pytest.mark.parametrize(
    "column",
    [
        pd.to_timedelta([1, 2, 3, None], "h"),
        pd.to_datetime(["2020-01-01", "2021-01-01", "2022-01-01", None]).tz_localize("Asia/Tokyo"),
        pd.array([2**60, 2**61, 2**62, None], "Int64"),
        pd.Categorical(["low", "mid", "high", None], ["low", "mid", "high"], ordered=True),
        pd.array([False, False, True, None], "boolean"),
        [np.nan] * 4,
        [7, 7, 7, np.nan],
    ],
)
def test_each_row_lies_on_its_own_step(column):
    X = pd.DataFrame({"x": column})
    model = gputree.DecisionTreeRegressor().fit(X, [1, 2, 3, 4])
    ax = plot_fit(model, X, model.predict(X))
    (values, edges, _), (missing, *_) = steps(ax)
    across, up = ax.collections[0].get_offsets().T
    assert (np.append(values, missing)[edges.searchsorted(across) - 1] == up).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": "height"}, "'height', which is neither"),
        ({"features": [0, 1, 2]}, "one feature or two"),
        ({"features": [0, "age"]}, "two different"),
        ({"output": 1}, "has 1 output"),
        ({"y": [0, 1]}, "X has 600 rows"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        plot_fit(fitted(KINDS[0]), mixed_table()[0], **options)
    assert not pyplot.get_fignums()


@pytest.mark.parametrize("plot", [plot_tree, plot_importances, plot_pruning])
def test_an_unfitted_model_is_refused(plot):
    with pytest.raises(NotFittedError):
        plot(gputree.DecisionTreeClassifier())


def test_without_matplotlib_only_plotting_fails_and_names_the_extra():
    script = (
        "import sys; sys.modules['matplotlib'] = None\n"
        "from gputree import DecisionTreeRegressor, export_graphviz, export_html, plot_tree\n"
        "model = DecisionTreeRegressor().fit([[0], [1]], [0, 1])\n"
        "export_html(model), export_graphviz(model), plot_tree(model)"
    )
    errors = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert errors.strip().endswith('pip install "gputree[plot]"')


def test_the_example_draws_the_pictures_of_the_docs(pytestconfig, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["pictures.py", str(tmp_path)])
    runpy.run_path(str(pytestconfig.rootpath / "examples" / "pictures.py"))
    expected = (pytestconfig.rootpath / "docs" / "images").iterdir()
    by_shap = {"reasons.png"}  # its code is in docs/reasons.md
    assert {path.name for path in tmp_path.iterdir()} | by_shap == {path.name for path in expected}


def test_values_that_no_axis_spans_are_refused_by_name():
    X = np.array([[-1.7e308], [1.7e308]])
    with pytest.raises(ValueError, match="feature_0 has values beyond"):
        gputree.plot_fit(gputree.DecisionTreeClassifier().fit(X, [0, 1]), X, [0, 1])


def texts_of(ax):
    return [text.get_text() for text in ax.texts]


def test_a_tree_names_missing_values_only_where_rows_had_them():
    X = pd.DataFrame({"records": ["no"] * 3 + ["yes"]})
    model = gputree.DecisionTreeClassifier().fit(X, ["good"] * 3 + ["bad"])
    texts = texts_of(plot_tree(model))
    assert {"= no", "= yes", "node 2 · 25.0% of all", "good: 75.0% of 4 rows"} <= set(texts)
    assert "or missing" not in " ".join([*texts, gputree.export_graphviz(model)])
    assert "or missing" not in gputree.export_html(model) + model._repr_mimebundle_()["text/html"]
    assert "or missing" in texts_of(plot_tree(model, row={"records": None}))
    texts = texts_of(plot_tree(model, row=pd.Series({"records": "new"})))
    assert {"not in {'yes'}", "this row: 'new'"} <= set(texts)


@pytest.mark.parametrize("kind", ["DecisionTreeRegressor", "C45Classifier"])
def test_a_rows_path_is_open_and_marked_beside_the_distributions(kind):
    model, (X, y) = fitted(kind), mixed_table()
    ax = plot_tree(model, X, y, row=1, max_leaves=3)
    assert_tidy(ax)
    marked = [card for card in ax.patches if isinstance(card, FancyBboxPatch) and card.get_lw() > 1]
    assert len(marked) == model.decision_path(X[1:2]).nnz
    assert f"ends in node {model.apply(X[1:2])[0]}." in " ".join(texts_of(ax))
    assert len(ax.collections) >= len(marked) - 1


@pytest.mark.parametrize("kind", [*KINDS, "ObliqueTreeClassifier"])
def test_a_distribution_has_every_row_on_its_own_side_of_the_cut(kind):
    model, (X, y) = fitted(kind), mixed_table()
    tree, reaches = model.tree_, model.decision_path(X).sum(axis=0).A1
    tests = np.flatnonzero(~tree.is_leaf).tolist()
    targets = read_outcomes(model, y, None, len(y), 0).targets
    for test, found in distributions(
        TreeReader(model), RoutedRows(model, X), targets, tests
    ).items():
        sizes = [sum(size for _, size in bar) for bar in found.bars]
        n_missing = sum(size for _, size in getattr(found, "missing", []))
        assert sum(sizes) + n_missing == reaches[test]
        ends = found.cuts if isinstance(found, Histogram) else found.breaks
        if ends and not (n_missing or tree.shares_missing):
            assert sum(sizes[: int(ends[0])]) == reaches[tree.first_child[test]]


@pytest.mark.parametrize("measure", ["gain", "index", "response"])
def test_the_gains_chart_passes_through_the_table_of_nodes(measure):
    model, (X, y) = fitted("CHAIDClassifier"), mixed_table()
    arguments = model, X[:99], y[:99]
    table = gputree.export_nodes(*arguments, target_class=7).to_pandas().dropna()
    curve = gputree.plot_gains(*arguments, target_class=7, measure=measure).lines[0]
    assert len(table) > 5
    drawn = np.interp(table.cumulative_coverage, *curve.get_data())
    assert drawn == pytest.approx(table[f"cumulative_{measure}"].to_numpy())


@pytest.mark.parametrize(
    ("plot", "options", "message"),
    [
        (plot_tree, {"row": 3}, "no X to take it from"),
        (plot_tree, {"X": [[0]], "row": 3}, "X has 1 rows"),
        (plot_tree, {"X": [[0]]}, "without y"),
        (plot_tree, {"row": [[0], [1]]}, "table of 2"),
        (gputree.plot_gains, {"measure": "lift"}, "it is 'lift'"),
        (gputree.plot_gains, {"target_class": 5}, "has no classes"),
        (gputree.plot_gains, {"X": [[0]], "y": [-1]}, "'response' instead"),
    ],
)
def test_wrong_rows_and_gains_are_named(plot, options, message):
    with pytest.raises(ValueError, match=message):
        plot(one_leaf(), **options)
    assert not pyplot.get_fignums()


@pytest.mark.parametrize("features", [[0, 1], [1, 0]])
def test_the_names_of_many_categories_do_not_overlap(features):
    names = [f"{'South_and_West_of_Iowa_State_'[: 3 + at]}{at}" for at in range(28)]
    X = pd.DataFrame({"district": names, "area": range(28)})
    model = gputree.DecisionTreeRegressor(max_depth=2).fit(X, X.area)
    ax = plot_fit(model, X, X.area, features=features)
    ax.figure.draw_without_rendering()
    labels = (ax.yaxis if features[0] else ax.xaxis).get_ticklabels()
    boxes = [label.get_window_extent() for label in labels]
    assert len(boxes) == 28
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
