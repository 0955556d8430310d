"""Messy tables, trees of every kind on them, and a reader who takes conditions at their word."""

import ast
import re
from functools import cache

import numpy as np
import pandas as pd

import gputree

SIZES = ["XS", "S", "M", "L", "XL"]
KINDS = {
    "cart": ("DecisionTreeClassifier", {"max_depth": 7}),
    "cart-regressor": ("DecisionTreeRegressor", {"max_depth": 6}),
    "id3": ("ID3Classifier", {"max_depth": 3}),
    "c45": ("C45Classifier", {"pruning": False, "max_depth": 6}),
    "chaid": ("CHAIDClassifier", {"alpha_split": 0.5, "alpha_merge": 0.3, "bonferroni": False}),
    "chaid-regressor": ("CHAIDRegressor", {"alpha_split": 0.5, "bonferroni": False}),
}


def table(seed, gaps, cities=("O'H", "Oslo", "Lima", "Pune", "Kyiv"), n_rows=400):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "R&D<1": rng.normal(size=n_rows),
            "city": rng.choice(cities, n_rows),
            "size": pd.Categorical(rng.choice(SIZES, n_rows), SIZES, ordered=True),
            "member": pd.array(rng.random(n_rows) < 0.5, "boolean"),
            "when": pd.Timestamp("2024") + pd.to_timedelta(rng.integers(10**7, size=n_rows), "s"),
        }
    )
    y = abs(X["R&D<1"]) + (X["city"] > "M") + X["size"].cat.codes % 2 + X["member"].astype(float)
    y = y + X["when"].dt.month % 2 + rng.random(n_rows)
    return X.mask(rng.random(X.shape) < gaps), y.to_numpy()


@cache
def fitted(kind, gaps):
    """A model, its training rows, and new rows that have gaps and unseen categories."""
    (name, parameters), (X, y) = KINDS[kind], table(0, gaps)
    model = getattr(gputree, name)(**parameters)
    model.fit(X, y if "regressor" in kind else np.array(list("abc"))[np.digitize(y, [2.7, 3.7])])
    return model, X, table(1, 0.15, ("O'H", "Oslo", "Lima", "Pune", "Kyiv", "Rome"))[0]


@cache
def chain():
    X = np.arange(1500.0)[:, None]
    return gputree.DecisionTreeClassifier().fit(X, np.arange(1500) % 2), X


def meets(text, X):
    """Which rows meet conditions joined by "and"."""
    return np.logical_and.reduce([_meets_one(each, X) for each in text.split(" and ")])


def _meets_one(text, X):
    text = text[1:-1] if text.startswith("(") else text
    above, name, words, or_missing = re.fullmatch(
        rf"(?:(.+) < )?({'|'.join(X)}) (.+?)( or missing)?", text
    ).groups()
    column = X[name]
    is_missing = column.isna().to_numpy()
    if words.startswith("is missing"):
        return is_missing
    is_met = _is_met(words, column).to_numpy(bool, na_value=False) & ~is_missing
    if above:
        is_met &= (column > _value(above)).to_numpy()
    return is_met | is_missing if or_missing else is_met


def _is_met(words, column):
    if words == "is not missing":
        return column.notna()
    relation, value = re.fullmatch(r"(<=|>|=|not in|in|is not|is) +(.+)", words).groups()
    value = value if relation == "=" and value.isalpha() else _value(value)
    if relation in ("<=", ">"):
        return column <= value if relation == "<=" else column > value
    return column.isin(value if "in" in relation else [value]) ^ ("not" in relation)


def _value(text):
    return pd.Timestamp(text) if re.match(r"\d{4}-", text) else ast.literal_eval(text)
