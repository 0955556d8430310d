"""C4.5's vote for a row that a missing value sends down several branches.

Nested sums would be as deep as the tree and repeat it for every class. A recursive subquery walks
it instead, and names each node once.
"""

from collections.abc import Callable, Iterable

import numpy as np

from gputree.engine.protocols.multiway import TIED_SHARE
from gputree.export.branches import branches
from gputree.export.sql.predicates import Predicates, missing_value
from gputree.export.sql.predictions import Predictions
from gputree.export.sql.stages import unused_prefix
from gputree.tree import Tree
from gputree.tree.decision import TIED_COST, regrets

FAN_OUT = 16  # of the CASEs that find a node's test by its number
MAX_VALUES = 8192  # SQLite misjudges a list of 2**15 rows or more, and scans it for every node

# `goal` is the child that the row takes, the node itself where it ends, or -1 where it is shared.
_VOTE = """\
(
WITH RECURSIVE
{_}branches({_}parent, {_}child, {_}share) AS (
{branches}),
{_}votes({_}voter, {_}class, {_}vote) AS (
{votes}),
{_}reached({_}node, {_}weight, {_}goal) AS (
  SELECT -1, {one}, 0
  UNION ALL
  SELECT {_}child, {_}weight * CASE {_}goal WHEN -1 THEN {_}share ELSE {one} END,
{goal}
  FROM {_}reached JOIN {_}branches ON {_}parent = {_}node
  WHERE {_}goal = -1 OR {_}goal = {_}child)
{choice})"""
_RANKED = """(
  SELECT {_}class, {_}total, MAX({_}total) OVER () AS {_}most FROM (
    SELECT {_}class, SUM({_}weight * {_}vote) AS {_}total
    FROM {_}reached JOIN {_}votes ON {_}voter = {_}node
    WHERE {_}goal = {_}node GROUP BY {_}class) AS {_}totals) AS {_}ranked"""
_PROBABILITY = """\
SELECT COALESCE(SUM({_}weight * {_}vote), 0)
FROM {_}reached JOIN {_}votes ON {_}voter = {_}node WHERE {_}goal = {_}node"""
# The twins of `predicted_class` in tree/decision.py, without costs and with them.
_LIKELIEST = """\
SELECT MIN({_}class) FROM {ranked}
WHERE {_}total >= {_}most * ({tied})"""
_CHEAPEST = """\
, {_}regrets({_}actual, {_}choice, {_}regret) AS (
{regrets})
SELECT MIN({_}choice) FROM (
SELECT {_}choice, {_}expected, MIN({_}expected) OVER () AS {_}least FROM (
SELECT {_}choice, SUM({_}regret *
  CASE WHEN {_}total >= {_}most * ({tied}) THEN {_}most ELSE {_}total END) AS {_}expected
FROM {ranked}
JOIN {_}regrets ON {_}actual = {_}class GROUP BY {_}choice) AS {_}priced) AS {_}compared
WHERE {_}expected <= {_}least * ({tied_cost})"""


def weighted_vote(tree: Tree, predicates: Predicates, predictions: Predictions) -> str:
    """The predicted class, or the probability of the chosen one."""
    real, prefix = predicates.dialect.real, unused_prefix(predicates.names)
    nodes, shares = range(tree.node_count), map(real, tree.share.tolist())
    can_end = np.flatnonzero(tree.is_leaf | tree.is_categorical)
    values, choice = predictions.values[can_end], _choice(tree.costs, real, prefix)
    if predictions.chosen_class is not None:
        values, choice = values[:, [predictions.chosen_class]], _PROBABILITY.format(_=prefix)
    # A list of VALUES cannot be empty, as it would be for a class that has no weight.
    at, classes = values.nonzero() if values.any() else np.zeros((2, 1), np.intp)
    votes = map(real, values[at, classes].tolist())
    vote = _VOTE.format(
        _=prefix,
        branches=_rows(tree.parent.tolist(), nodes, shares),
        votes=_rows(can_end[at].tolist(), classes.tolist(), votes),
        goal=_goal(tree, predicates, f"{prefix}child"),
        one=real(1.0),
        choice=choice,
    )
    labels = "".join(f"WHEN {at} THEN {label}\n" for at, label in enumerate(predictions.labels))
    return f"CASE {vote}\n{labels}END" if labels else vote


def _choice(costs: np.ndarray | None, real: Callable[[float], str], prefix: str) -> str:
    """The query for the number of the predicted class."""
    parts = {"_": prefix, "ranked": _RANKED.format(_=prefix), "tied": real(1 - TIED_SHARE)}
    if costs is None:
        return _LIKELIEST.format(**parts)
    actual, choice = np.indices(costs.shape).reshape(2, -1).tolist()
    listed = _rows(actual, choice, map(real, regrets(costs).ravel().tolist()))
    return _CHEAPEST.format(**parts, regrets=listed, tied_cost=real(1 + TIED_COST))


def _rows(*columns: Iterable[object]) -> str:
    rows = [f"  ({', '.join(map(str, row))})" for row in zip(*columns, strict=True)]
    lists = (",\n".join(group) for group in _groups(rows, MAX_VALUES))
    return "\nUNION ALL ".join(f"SELECT * FROM (VALUES\n{each}) AS listed" for each in lists)


def _groups[Item](items: list[Item], size: int) -> list[list[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _goal(tree: Tree, predicates: Predicates, node: str) -> str:
    tests = np.flatnonzero(~tree.is_leaf).tolist()
    cases = [(test, _goal_at(tree, predicates, test)) for test in tests]
    comparison, otherwise = "=", f" ELSE {node} END"
    while comparison == "=" or len(cases) > 1:
        when = f"\n    WHEN {node} {comparison} {{}} THEN {{}}".format
        cases = [
            (group[-1][0], "CASE" + "".join(when(*case) for case in group) + otherwise)
            for group in _groups(cases, FAN_OUT)
        ]
        comparison = "<="
    return f"  {cases[0][1]}"


def _goal_at(tree: Tree, predicates: Predicates, test: int) -> str:
    *others, last = branches(tree, test)
    ways = [(-1, missing_value(tree.feature.item(test))), *others]
    whens = " ".join(f"WHEN {predicates.meets(condition)} THEN {goal}" for goal, condition in ways)
    return f"CASE {whens} ELSE {last.node} END"
