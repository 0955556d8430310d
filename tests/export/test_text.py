import datetime as dt
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import gputree
from gputree import DecisionTreeClassifier, DecisionTreeRegressor, export_text
from gputree.export.wording import probability
from tests.export.wording_oracle import chain

X4 = np.arange(4.0)[:, None]


def conditions(x, y=(0, 1), marks="from_dtype", **options):
    model = DecisionTreeClassifier(categorical_features=marks).fit(pd.DataFrame({"x": x}), list(y))
    found = re.findall(
        r"^\|--- x (.*?)(?: \*(?=$| ))?( \+)?$", export_text(model, **options), re.MULTILINE
    )
    return list(map("".join, found))


def times(*texts, zone=None):
    return pd.to_datetime(list(texts), format="ISO8601").tz_localize(zone)


def test_the_layout():
    X = pd.DataFrame({"R&D<1": ["O'H", "O'H", "b", "b", "b"], "two\nlines": [1, 2, 1, 2, 2]})
    model = DecisionTreeClassifier().fit(X, ["no", "no", "no", "yes", "yes"])
    assert export_text(model) == (
        """|--- R&D<1 = "O'H"\n"""
        "|   |--- class: no (100.0% of 2 rows)\n"
        """|--- R&D<1 = b * +\n"""
        "|   |--- 'two\\nlines' <= 1.5\n"
        "|   |   |--- class: no (100.0% of 1 row)\n"
        "|   |--- 'two\\nlines' >  1.5 *\n"
        "|   |   |--- class: yes (100.0% of 2 rows)\n"
        "* Missing values go this way; the test met none in training.\n"
        "+ A category that training never saw goes this way.\n"
    )
    options = {"class_names": ["N", "Y"], "show_weights": True, "spacing": 1, "max_depth": 0}
    assert export_text(model, **options) == (
        "|- weights: [3, 2] class: N (60.0% of 5 rows), splits further\n"
    )


@pytest.mark.parametrize(
    ("x", "threshold"),
    [
        ([0.7, 0.71], "0.705"),
        ([0.123456, 0.987654], "0.555555"),
        ([1.9, 3], "2.45"),
        (np.float32([1.9, 3]), "2.45"),
        ([0.6, 0.7], "0.65"),
        ([0.1, 0.7], "0.399999"),  # 0.4 itself lies above the stored middle
        ([1700000000, 1700000030], "1700000015"),
        (np.float32([0.1, 0.2]), "0.15"),
        ([1 + 2.0**-52, 1 + 2.0**-51], "1.0000000000000002"),
        ([2**62, 2**62 + 3], str(2**62 + 1)),
        (pd.Categorical(["S", "L"], ["S", "M", "L"], ordered=True), "'M'"),
        ([dt.date(2020, 1, 1), dt.date(2020, 1, 5)], "2020-01-03"),
        (times("2020-01-01", "2020-01-02"), "2020-01-01 12:00"),
        (times("2020-01-01 08:10:01", "2020-01-01 09:20:02"), "2020-01-01 08:45"),
        (
            times("2020-07-01 08:10", "2020-07-01 09:20", zone="Asia/Kolkata"),
            "2020-07-01 08:45+05:30",
        ),
        (times("2020-07-01 08:10", "2020-07-01 09:20", zone="-03:00"), "2020-07-01 08:45-03:00"),
        (pd.to_datetime([1, 2]), "1970-01-01 00:00:00.000000001"),
        (pd.to_timedelta(["1 day", "3 days"]), "2 days"),
        (pd.to_timedelta(["-100s", "-80s"]), "-(00:01:30)"),
        ([dt.time(9, 10), dt.time(9, 20)], "09:15"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_thresholds(x, threshold):
    assert conditions(x) == [f"<= {threshold}", f">  {threshold}"]


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_printed_thresholds_route_the_training_rows(splitter, dtype):
    rng = np.random.default_rng(0)
    x = (1 + rng.random(200) ** 8).astype(dtype)
    model = DecisionTreeRegressor(splitter=splitter, random_state=0).fit(
        x[:, None], rng.random(200)
    )
    printed = np.sort([float(text) for text in re.findall(r"<= (\S+)", export_text(model))])
    actual = np.sort(model.tree_.threshold[~model.tree_.is_leaf])
    assert list(printed.searchsorted(x)) == list(actual.searchsorted(x))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_printed_thresholds_route_new_rows_with_the_columns_decimals(dtype):
    rng, new = np.random.default_rng(0), (np.arange(3000) / 100).astype(dtype)
    x = rng.choice(new[np.arange(3000) % 10 > 0], 300)
    model = DecisionTreeRegressor().fit(x[:, None], rng.random(300))
    printed = np.sort([dtype(text) for text in re.findall(r"<= (\S+)", export_text(model))])
    actual = np.sort(model.tree_.threshold[~model.tree_.is_leaf])
    assert list(printed.searchsorted(new)) == list(actual.searchsorted(new))


def test_every_view_shows_the_middle_of_a_wide_gap():
    model = DecisionTreeClassifier().fit(pd.DataFrame({"x": [1.9, 3]}), ["a", "b"])
    assert gputree.export_rules(model)["rule"][0].as_py() == "x <= 2.45"
    assert gputree.explain(model, pd.DataFrame({"x": [2.2]}))[0].startswith("x <= 2.45 =>")
    for view in (export_text, gputree.export_graphviz, gputree.export_html):
        assert "= 2.45" in view(model)


@pytest.mark.parametrize(
    ("model", "weights", "words"),
    [
        (DecisionTreeClassifier(class_weight={"bad": 10}), None, "71.4% of weight 28 from 10 rows"),
        (DecisionTreeClassifier(class_weight="balanced"), None, "50.0% of weight 10 from 10 rows"),
        (gputree.CHAIDClassifier(), [3] * 2 + [0.5] * 8, "60.0% of weight 10 from 10 rows"),
        (gputree.C45Classifier(), [3] * 2 + [0.5] * 8, "60.0% of weight 10 from 10 rows"),
        (gputree.HoeffdingTreeClassifier(), [6] * 2 + [1] * 8, "60.0% of weight 20 from 10 rows"),
    ],
)
def test_a_weighted_share_is_called_one(model, weights, words):
    X = np.zeros((10, 1))
    model.fit(X, ["bad"] * 2 + ["good"] * 8, weights)
    assert export_text(model) == f"|--- class: bad ({words})\n"
    assert gputree.explain(model, X)[0].endswith(f"({words})")
    assert words in gputree.export_graphviz(model).replace("<br/>", " ")
    assert "2 classes, by weight" in model.describe()


def test_weights_that_add_up_to_a_leafs_rows_are_still_weights():
    model = DecisionTreeClassifier(class_weight={0: 0.5, 1: 2})
    text = export_text(model.fit([[0], [0], [0], [1]], [0, 0, 1, 0]))
    assert "class: 1 (66.7% of weight 3 from 3 rows)" in text


def test_a_forest_calls_only_the_users_weights_weights():
    forest, y = gputree.RandomForestClassifier(2, n_jobs=1, random_state=0), [0, 0, 0, 1]
    assert "by weight" not in forest.fit(X4, y).describe()
    assert "by weight" in forest.fit(X4, y, [1, 1, 1, 5]).describe()


def test_a_constrained_probability_is_not_called_a_share_of_rows():
    rng = np.random.default_rng(0)
    X = rng.random((200, 2))
    model = DecisionTreeClassifier(monotonic_cst=[1, 0]).fit(X, rng.random(200) < X[:, 0])
    text = export_text(model)
    assert "constrained to" in text
    for percent, n_rows in re.findall(r"\((\S+)% of (\d+) row", text):
        count = float(percent) / 100 * int(n_rows)
        assert count == pytest.approx(round(count), abs=0.1)


def test_booleans_and_missing_values():
    assert conditions([False, True]) == ["is False", "is True"]
    assert conditions([False, True, None], [0, 1, 1]) == ["is False", "is True or missing"]
    assert conditions([1, 2, None], [0, 1, 0]) == ["<= 1.5 or missing", ">  1.5"]
    for x in ([1, 2], ["a", "b"], [dt.date(2020, 1, 1), dt.date(2020, 1, 2)]):
        assert conditions([*x, None], [0, 0, 1]) == ["is not missing", "is missing"]


def test_exact_thresholds():
    assert conditions([0.125, 1], exact_thresholds=True)[0] == "<= 0.5625"
    assert conditions(times("2020-01-01", "2020-01-02"), exact_thresholds=True)[0].endswith("12:00")


def test_labels_that_are_not_strings_name_their_columns():
    model = DecisionTreeClassifier().fit(pd.DataFrame({2020: [0, 1]}), [0, 1])
    assert export_text(model).startswith("|--- 2020 <= 0.5")


def test_id3_says_what_stops_at_a_test():
    model = gputree.ID3Classifier().fit(pd.DataFrame({"x": list("abb")}), [0, 1, 1])
    assert export_text(model) == (
        "|--- x is 'a'\n"
        "|   |--- class: 0 (100.0% of 1 row)\n"
        "|--- x is 'b'\n"
        "|   |--- class: 1 (100.0% of 2 rows)\n"
        "A value that no branch takes gets the prediction of the test's rows together.\n"
    )
    X = pd.DataFrame({"g": list("pppqqqq"), "x": list("abbabcc")})
    text = export_text(gputree.ID3Classifier().fit(X, [0, 1, 1, 2, 2, 2, 2]))
    assert text.count("any other") == text.count("\n|   |    (any other x => 1)\n") == 1


@pytest.mark.parametrize("estimator", ["ID3Classifier", "CHAIDClassifier", "CHAIDRegressor"])
def test_the_printed_rows_add_up_to_the_table(estimator):
    X = pd.DataFrame({"x": np.arange(300) % 3 + 0.5, "c": np.repeat(["a", "b"], 150)})
    text = export_text(getattr(gputree, estimator)().fit(X, (X["x"] > 1) * (1 + (X["c"] == "a"))))
    assert sum(map(int, re.findall(r"(\d+) rows", text))) == 300
    assert "missing" not in text


def test_c45_shows_the_weight_of_shared_rows():
    X = pd.DataFrame({"x": ["a"] * 3 + ["b"] * 9 + [None]})
    text = export_text(gputree.C45Classifier().fit(X, [0] * 3 + [1] * 10))
    assert "class: 0 (92.3% of weight 3.25 from 4 rows)" in text
    assert "A missing value goes down every branch" in text


@pytest.mark.parametrize(("low", "text"), [(75, "75"), (0.7, "0.7"), (0.1234561, "0.123457")])
def test_c45_cuts_at_a_training_value_to_six_digits(low, text):
    model = gputree.C45Classifier().fit([[low]] * 5 + [[80]] * 5, [0] * 5 + [1] * 5)
    assert export_text(model).startswith(f"|--- feature_0 <= {text}\n")


def test_chaid_shows_its_test():
    X = pd.DataFrame({"x": np.repeat([1, 2, 3], 1000)})
    classes = export_text(gputree.CHAIDClassifier(bonferroni=True).fit(X, X["x"])).splitlines()
    # With 4 degrees of freedom, p is exp(-3000) * 3001.
    assert classes[0] == "|--- [x: chi-square 6000, df 4, adjusted p 3.92e-1300]"
    assert re.fullmatch(r"\|--- 1\S* < x <= 2\S*", classes[3])
    numbers = export_text(gputree.CHAIDRegressor().fit(X, X["x"] + np.arange(3000) % 2))
    assert numbers.startswith("|--- [x: F 3996, df 2 and 2997, adjusted p ")


@pytest.mark.parametrize(
    ("log_p", "text"),
    [(0, "1"), (np.log(0.0312), "0.0312"), (-1e6, "3.30e-434295"), (-np.inf, "< 1e-300")],
)
def test_a_p_value_is_never_zero(log_p, text):
    assert probability(log_p) == text


def test_not_in_or_a_mark_tells_where_unseen_categories_go():
    assert conditions(list("abb"), [0, 1, 1]) == ["= a", "= b +"]
    assert conditions(list("aab"), [0, 0, 1]) == ["= a +", "= b"]
    assert conditions(list("abc"), [0, 1, 1]) == ["in {'a'}", "not in {'a'}"]
    assert conditions(["missing", "7", "7"], [0, 1, 1]) == ["= '7' +", "= 'missing'"]
    assert conditions([7.0, 7, 7, 9, None], [0, 0, 0, 1, 1], ["x"])[1] == "= 9 or missing"


def test_long_sets_are_shortened():
    x = np.arange(100).repeat(20)  # a level of one row would be put down to chance
    assert "in {0, 3, ... 32 more}" in conditions(x, x % 3 == 0, ["x"], max_categories=2)
    assert conditions(x, x % 3 == 0, ["x"], max_categories=None)[0].count(",") == 33


def test_several_outputs():
    labels = DecisionTreeClassifier().fit(X4, [["a", "x"], ["a", "x"], ["b", "y"], ["b", "z"]])
    assert "class: [b, y] ([100.0%, 50.0%] of 2 rows)" in export_text(labels, max_depth=1)
    numbers = DecisionTreeRegressor().fit(X4, [[1e8, 1 / 3]] * 2 + [[1e8 + 0.25, 0]] * 2)
    assert "value: [100000000.25, 0] (2 rows)" in export_text(numbers)
    assert "value: [100000000, 0.333333] (2 rows)" in export_text(numbers)
    assert "value: [100000000.0, 0.3] (2 rows)" in export_text(numbers, decimals=1)


def test_the_text_of_a_chain_grows_in_step_with_it():
    lines = export_text(chain()[0]).splitlines()
    assert max(map(len, lines)) < 250
    assert any("[depth 1499]" in line for line in lines)


@pytest.mark.parametrize(
    "options",
    [
        {"max_depth": -1},
        {"max_categories": 0},
        {"decimals": 1.5},
        {"spacing": 0},
        {"feature_names": ["a", "b"]},
        {"feature_names": "a"},
        {"class_names": ["one"]},
        {"class_names": "ab"},
    ],
    ids=str,
)
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        export_text(DecisionTreeClassifier().fit(X4, [0, 0, 1, 1]), **options)


def test_an_unfitted_model():
    with pytest.raises(NotFittedError):
        export_text(DecisionTreeClassifier())


@pytest.mark.parametrize("n_rows", [20, 20_000])
def test_the_f_of_a_perfect_split_is_only_a_bound(n_rows):
    x = np.arange(n_rows) % 2
    text = export_text(gputree.CHAIDRegressor().fit(x[:, None], 0.3 + x / 7))
    assert re.search(rf"F > 1e\+\d\d, df 1 and {n_rows - 2}, adjusted p < \d", text)
