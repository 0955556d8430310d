"""What all pictures share: placing, folding, colours and cards."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import gputree
from gputree.export.colours import MAX_SEGMENTS, class_colours, node_bars
from gputree.export.diagram import diagram, wrapped
from gputree.export.folding import leaves_below
from gputree.export.layout import tidy_centres
from gputree.export.reader import TreeReader

AWKWARD = ["R&D<1", "O'H", "$x$", "</script>", "<!--<script>", r"\N \frac{", '"é"', "_a"]
KINDS = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ID3Classifier",
    "C45Classifier",
    "CHAIDClassifier",
    "CHAIDRegressor",
]


@cache
def mixed_table():
    rng, n_rows = np.random.default_rng(0), 600
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 30, n_rows).astype(float),
            "plan": rng.choice(["basic", "free", "pro", "team"], n_rows),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 9, n_rows), "D"),
            "a name so long that it takes several lines of a card": rng.random(n_rows) < 0.5,
        }
    )
    y = X.age // 4 + 2 * (X.plan > "g") + X.joined.dt.day // 5 + X.iloc[:, 3]
    X.loc[::7, "age"] = np.nan
    return X, y.astype(int).to_numpy()


@cache
def fitted(kind):
    return getattr(gputree, kind)().fit(*mixed_table())


@cache
def chain():
    x = np.arange(1500)
    return gputree.DecisionTreeClassifier().fit(x[:, None], x % 2)


@cache
def broad():
    """A test with 300 branches."""
    codes = np.arange(900) % 300
    return gputree.ID3Classifier().fit(pd.DataFrame({"id": [f"{c:03}" for c in codes]}), codes % 3)


@cache
def awkward(name):
    """The name is that of the column, of a category and of a class."""
    X = pd.DataFrame({name: [name, "other", "other"]})
    return gputree.DecisionTreeClassifier().fit(X, [name, "z", "z"])


def one_leaf():
    return gputree.DecisionTreeRegressor().fit([[0], [1]], [5, 5])


@pytest.mark.parametrize("seed", range(20))
def test_boxes_keep_their_order_and_distance_under_centred_parents(seed):
    rng = np.random.default_rng(seed)
    parents, depths = [-1], [0]
    for box in range(1, rng.integers(1, 200)):
        parents.append(int(rng.integers(max(parents[-1], 0), min(parents[-1] + 4, box))))
        depths.append(depths[parents[-1]] + 1)
    breadths = rng.uniform(1, 50, len(parents))
    centres = tidy_centres(parents, breadths, gap=2)
    assert (centres - breadths / 2).min() == pytest.approx(0, abs=1e-9)
    gaps = np.diff(centres) - breadths[1:] / 2 - breadths[:-1] / 2
    assert (gaps[np.diff(depths) == 0] > 2 - 1e-9).all()
    for parent in set(parents[1:]):
        children = centres[np.equal(parents, parent)]
        assert centres[parent] == pytest.approx((children[0] + children[-1]) / 2)


def test_a_zigzag_tucks_under_its_leaves_however_deep():
    parents = [-1, 0, 0]
    for level in range(1499):
        parents += [len(parents) - 1 - level % 2] * 2
    assert np.ptp(tidy_centres(parents, [1] * len(parents), gap=0)) == 1.5


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("limits", [(None, None, None), (2, None, 3), (None, 5, None), (0, 2, 2)])
def test_folding_keeps_its_limits_and_loses_no_weight(kind, limits):
    tree = fitted(kind).tree_
    cards = diagram(TreeReader(fitted(kind)), *limits).cards
    max_depth, max_leaves, max_branches = (np.inf if each is None else each for each in limits)
    ends, depths = [card for card in cards if card.kind != "test"], [0]
    for card in cards[1:]:
        depths.append(depths[card.parent] + 1)
    assert max(depths) <= max_depth
    assert len(ends) <= max_leaves
    assert np.bincount([card.parent for card in cards[1:]], minlength=1).max() <= max_branches
    assert sum(card.share for card in ends) == pytest.approx(1)
    counts = [int(card.notes[-1].split()[0]) if card.kind == "folded" else 1 for card in ends]
    assert sum(counts) == tree.n_leaves == leaves_below(tree)[0]
    assert len(cards) == tree.node_count or limits != (None, None, None)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("max_branches", [None, 2])
def test_a_test_shows_a_way_for_missing_values_if_training_had_them(kind, max_branches):
    reader = TreeReader(fitted(kind), as_trained=True)
    cards, _, caption = diagram(reader, None, None, max_branches)
    for at, test in enumerate(cards):
        if test.kind == "test":
            ways = [c.or_missing or c.branch == "is missing" for c in cards if c.parent == at]
            assert sum(ways) == reader.met_missing(test.node)
            assert any(ways) or "A value that no branch" in caption


def test_the_heaviest_parts_stay_open():
    X = pd.DataFrame({"x": [*range(4), *range(100, 104)]})
    model = gputree.DecisionTreeRegressor().fit(X, X.x, sample_weight=[1] * 4 + [9] * 4)
    cards = diagram(TreeReader(model), None, 3, None).cards
    assert [card.kind for card in cards] == ["test", "folded", "test", "folded", "folded"]


def test_a_broad_test_folds_its_branches():
    *shown, rest = diagram(TreeReader(broad()), None, 16, 8).cards
    assert len(shown) == 8
    assert (rest.title, rest.notes) == ("293 more branches", ["879 rows", "293 leaves folded"])


def test_a_leaf_states_its_class_share_and_size():
    model = gputree.DecisionTreeClassifier().fit([[0]] * 4, ["a (b)"] * 3 + ["c"])
    [card] = diagram(TreeReader(model), None, None, None).cards
    assert (card.title, card.notes) == ("a (b)", ["75.0% of 4 rows"])
    assert card.bar == list(zip(class_colours(2), [0.75, 0.25], strict=True))


def test_many_classes_get_distinct_colours_and_a_short_legend():
    assert len(set(class_colours(100))) == 100
    y = np.arange(40).repeat(np.arange(1, 41))
    model = gputree.DecisionTreeClassifier().fit(y[:, None], y)
    assert node_bars(model.tree_).colours[0].tolist() == list(range(40 - MAX_SEGMENTS, 40))
    legend = diagram(TreeReader(model), None, None, None).legend
    assert [name for _, name in legend] == [*map(str, range(20, 40)), "20 more classes"]


@pytest.mark.parametrize("max_lines", [1, 3])
def test_a_long_label_keeps_both_ends(max_lines):
    lines = wrapped("start " + "middle " * 50 + "end", 20, max_lines)
    assert len(lines) == max_lines
    assert max(map(len, lines)) <= 21
    assert lines[0].startswith("start")
    assert lines[-1].endswith("end")


def test_a_leaf_has_the_colour_of_the_class_that_costs_choose():
    model = gputree.DecisionTreeClassifier(costs=[[0, 1], [9, 0]]).fit([[0]] * 4, [0, 0, 0, 1])
    [card] = diagram(TreeReader(model), None, None, None).cards
    assert (card.title, card.colour) == ("1", class_colours(2)[1])
    assert gputree.export_nodes(model)["prediction"].to_pylist() == [1]
