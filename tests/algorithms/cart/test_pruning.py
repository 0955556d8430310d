"""Pruning against weakest links cut one by one, in exact arithmetic."""

import time
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import sklearn.tree

from gputree import DecisionTreeClassifier, DecisionTreeRegressor
from gputree.algorithms.cart.pruning import SMALLEST_ALPHA, prune, pruning_path, pruning_steps
from gputree.tree import LEAF, NONE_MISSING, Tree
from gputree.tree.targets import ClassWeights, TargetMoments


def tree_of(n_children, targets):
    n_children = np.asarray(n_children)
    return Tree(
        n_features=1,
        n_children=n_children,
        feature=np.where(n_children > 0, 0, LEAF),
        low=np.where(n_children > 0, np.arange(len(n_children)), 0.0),  # tells the tests apart
        high=np.zeros(len(n_children)),
        missing_seen=np.full(len(n_children), NONE_MISSING),
        n_node_samples=np.ones(len(n_children), int),
        targets=targets,
    )


def summed_up(tree, values):
    values = values.copy()
    for node in range(tree.node_count - 1, 0, -1):
        values[tree.parent[node]] += values[node]
    return values


def random_tree(seed):
    """Few rows in each leaf, so that ties and splits without gain abound."""
    rng = np.random.default_rng(seed)
    n_children, waiting, most_children = [], 1, rng.choice([2, 2, 4])
    while waiting:
        splits = len(n_children) < 60 and (waiting == 1 or rng.random() < 0.5)
        n_children.append(rng.integers(2, most_children + 1) * splits)
        waiting += n_children[-1] - 1
    n_classes = [(2,), (3,), (2, 3)][seed % 3]
    shape = tree_of(n_children, None)
    rows = rng.integers(1, rng.choice([2, 5, 40]), shape.node_count) * shape.is_leaf
    counts = np.hstack([rng.multinomial(rows, np.full(n, 1 / n)) for n in n_classes])
    return replace(shape, targets=ClassWeights(summed_up(shape, counts), n_classes, "gini"))


def exact_risks(tree, risk):
    def of_output(counts):
        total = sum(counts)
        kept = max(counts) if risk == "error" else Fraction(sum(c * c for c in counts), total)
        return total - kept

    outputs = tree.targets.outputs
    return [
        Fraction(sum(of_output(counts[at]) for at in outputs))
        / (len(outputs) * int(tree.targets.weight[0]))
        for counts in tree.targets.by_class.tolist()
    ]


def weakest_link_steps(tree, risks):
    """Each step's alpha, risk and remaining tests."""
    is_test = ~tree.is_leaf

    def visit(node, links):
        if not is_test[node]:
            return risks[node], 1
        first = tree.first_child[node]
        below = [visit(child, links) for child in range(first, first + tree.n_children[node])]
        risk, leaves = map(sum, zip(*below, strict=True))
        links[node] = (risks[node] - risk) / (leaves - 1)
        return risk, leaves

    alpha = 0
    while True:
        links = {}
        yield float(alpha), float(visit(0, links)[0]), is_test.copy()
        if not links:
            return
        weakest = min(links.values())
        is_test[[node for node, link in links.items() if link == weakest]] = False
        alpha = weakest or SMALLEST_ALPHA


@pytest.mark.parametrize("risk", ["impurity", "error"])
@pytest.mark.parametrize("seed", range(30))
def test_steps_are_the_weakest_links(seed, risk):
    tree = random_tree(seed)
    alphas, risks, tests = zip(*weakest_link_steps(tree, exact_risks(tree, risk)), strict=True)
    subtrees = [tree.pruned(is_test) for is_test in tests]
    if seed % 2:  # the same tree, with weights that round
        by_class = tree.targets.by_class * [0.1, 1e200, 1e-200][seed // 2 % 3]
        tree = replace(tree, targets=replace(tree.targets, by_class=by_class))

    steps = pruning_steps(tree, risk)
    np.testing.assert_allclose(steps.alphas, alphas, rtol=1e-9)
    np.testing.assert_allclose(steps.risks, risks, rtol=1e-9)
    assert list(steps.n_leaves) == [subtree.n_leaves for subtree in subtrees]
    just_before_next = np.append(0, np.append(alphas[2:], 1) * 0.999999)
    for subtree, *of_step in zip(subtrees, steps.alphas, alphas, just_before_next, strict=True):
        for alpha in of_step:
            np.testing.assert_array_equal(prune(tree, alpha, risk).low, subtree.low)


@pytest.mark.parametrize("seed", range(4))
def test_path_is_scikit_learns(seed):
    """The least decrease keeps scikit-learn from splitting pure nodes on rounding errors."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 3)).astype(np.float32)
    y, weights = X[:, 0] * X[:, 1] + rng.normal(size=300), rng.uniform(0.5, 2, 300)
    pairs = [
        (DecisionTreeRegressor, sklearn.tree.DecisionTreeRegressor, y),
        (DecisionTreeClassifier, sklearn.tree.DecisionTreeClassifier, np.digitize(y, [-0.5, 0.5])),
    ]
    for ours, theirs, target in pairs:
        tree = ours(min_samples_leaf=8).fit(X, target, weights).tree_
        peer = theirs(min_samples_leaf=8, min_impurity_decrease=1e-9, random_state=0)
        expected = peer.cost_complexity_pruning_path(X, target, weights)
        alphas, impurities = pruning_path(tree, "impurity")
        np.testing.assert_allclose(alphas, expected.ccp_alphas, rtol=1e-7)
        np.testing.assert_allclose(impurities, expected.impurities, rtol=1e-7)


@pytest.mark.parametrize("offset", [0, 1e8])
def test_tied_regression_links_go_together(offset):
    """Whole targets give exact gains, which the stored impurities only approach."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(150, 2)), rng.integers(0, 4, 150)
    model = DecisionTreeRegressor().fit(X, y + offset)
    tree = model.tree_
    sums = np.zeros((tree.node_count, 3), int)
    np.add.at(sums, model.apply(X), y[:, None] ** np.arange(3))
    risks = [(s2 - Fraction(s1**2, n)) / len(y) for n, s1, s2 in summed_up(tree, sums).tolist()]
    expected = [alpha for alpha, _, _ in weakest_link_steps(tree, risks)]
    np.testing.assert_allclose(pruning_path(tree, "impurity")[0], expected, rtol=1e-9)


@pytest.mark.parametrize("scale", [1e-140, 1e149])
def test_alphas_scale_with_the_targets(scale):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 1)), rng.normal(size=60)
    plain = DecisionTreeRegressor().fit(X, y).tree_
    scaled = DecisionTreeRegressor().fit(X, y * scale, np.full(60, 1e200)).tree_
    np.testing.assert_allclose(
        pruning_path(scaled, "impurity"), np.array(pruning_path(plain, "impurity")) * scale**2
    )


def test_a_light_class_beside_a_heavy_one_still_counts():
    tree = tree_of([2, 0, 0], ClassWeights(np.array([[1e17, 2], [1e17, 0], [0, 2]]), (2,), "gini"))
    np.testing.assert_allclose(pruning_path(tree, "error"), [[0, 2e-17], [0, 2e-17]])


def test_a_single_leaf():
    tree = tree_of([0], ClassWeights(np.array([[1, 3]]), (2,), "gini"))
    np.testing.assert_array_equal(pruning_path(tree, "error"), [[0], [0.25]])
    assert prune(tree, np.inf, "impurity") == tree


@pytest.mark.parametrize("gains", ["equal", "rising", "falling", "random"])
def test_a_deep_chain_takes_no_time(gains):
    depth = 3000
    gain = {
        "equal": np.full(depth, 0.1),
        "rising": np.arange(1.0, depth + 1),
        "falling": np.arange(depth, 0.0, -1),
        "random": np.random.default_rng(0).exponential(size=depth),
    }[gains]
    risk = np.zeros(2 * depth + 1)
    risk[:-1:2] = gain[::-1].cumsum()[::-1]
    targets = TargetMoments(np.ones_like(risk), risk[:, None], risk, "squared_error")
    started = time.process_time()
    alphas, risks = pruning_path(tree_of([2, 0] * depth + [0], targets), "impurity")
    assert time.process_time() - started < 2  # a pass for each step would take ten times that
    assert risks[-1] == pytest.approx(gain.sum())
    if gains != "random":
        np.testing.assert_allclose(alphas[1:], gain[::-1] if gains == "falling" else [gain.mean()])


def test_bad_arguments_are_refused():
    tree = DecisionTreeRegressor().fit([[0], [1]], [0, 1]).tree_
    with pytest.raises(ValueError, match="needs classes"):
        prune(tree, 0.1, "error")
    with pytest.raises(ValueError, match="'impurity' or 'error'"):
        prune(tree, 0.1, "loss")
    for alpha in -1, np.nan:
        with pytest.raises(ValueError, match="at least 0"):
            prune(tree, alpha, "impurity")
