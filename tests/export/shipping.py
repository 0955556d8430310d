"""Models for the exports that run elsewhere, and rows on and beside all their thresholds."""

from functools import cache

import numpy as np
import pyarrow as pa
from sklearn.base import is_classifier

import gputree
from gputree.schema import CategoryColumn, RankedColumn
from gputree.schema.exact import ticks

N_ROWS, N_VALUES = 300, 12
TEXTS = ["O'H", "R&D<1", 'a "b"', "back\\slash", "\\", "", " ", "a\nb", "%s ? {0} :x", "ÅÆ😀", "å"]
_random = np.random.default_rng(0)


def _around(centre, spread):
    return [centre + int(step) for step in _random.integers(-spread, spread, N_VALUES)]


def _ordered(levels):
    codes = pa.array(range(len(levels)), pa.int32())
    return pa.DictionaryArray.from_arrays(codes, pa.array(levels), ordered=True)


# The values that training draws from. Columns whose names start with "code" are categories.
COLUMNS = {
    "float64": pa.array([*_random.normal(size=N_VALUES), 0.1, 0.2, 1 + 2**-52, 1 + 2**-51]),
    "float32": pa.array(_random.normal(size=N_VALUES), pa.float32()),
    "extremes": pa.array([-1.7e308, -1e30, -1e-310, 0, 5e-324, 1e-9, 5e-8, 1e17, 3e19, 1.7e308]),
    "int32": pa.array(_around(1_700_000_000, 30), pa.int32()),
    "int64": pa.array(_around(2**60, 9) + _around(-(2**62), 9), pa.int64()),
    "uint64": pa.array(_around(2**64 - 20, 9) + _around(2**62, 9), pa.uint64()),
    "boolean": pa.array([False, True]),
    "text": pa.array(TEXTS),
    "ordered": _ordered(["low", "O'H", "mid", "high", "\\", "top"]),
    "ordered numbers": _ordered([30, 10, 2**60 + 1, 20]),
    "code int": pa.array([-1, 0, 150, 15001, 2**60, 2**60 + 1]),
    "code float": pa.array([-1.5, 0.0, 0.1, 1 / 3, 2.0]),
    "code boolean": pa.array([False, True]),
    "code time": pa.array(_around(1_600_000_000 * 10**6, 20), pa.timestamp("us", "Asia/Tokyo")),
    "date": pa.array(_around(0, 40), pa.date32()),
    "seconds": pa.array(_around(1_600_000_000, 10**5), pa.timestamp("s")),
    "microseconds": pa.array(_around(-(10**12) * 864, 9), pa.timestamp("us")),
    "nanoseconds": pa.array(_around(1_600_000_020 * 10**9, 3000), pa.timestamp("ns")),
    # Around the hour that Oslo's clocks repeat.
    "zoned": pa.array(_around(1_603_587_600_000, 4 * 10**6), pa.timestamp("ms", "Europe/Oslo")),
    "zoned nanoseconds": pa.array(_around(10**18, 3000), pa.timestamp("ns", "America/Lima")),
    "duration": pa.array(_around(0, 2 * 10**11), pa.duration("us")),
    "time": pa.array(_around(43_200 * 10**6, 9) + _around(10**10, 10**10), pa.time64("us")),
}
ESTIMATORS = {
    "cart": lambda: gputree.DecisionTreeClassifier(),
    "regressor": lambda: gputree.DecisionTreeRegressor(),
    "random": lambda: gputree.DecisionTreeRegressor(splitter="random", random_state=0),
    "id3": lambda: gputree.ID3Classifier(),
    "c45": lambda: gputree.C45Classifier(),
    "chaid": lambda: gputree.CHAIDClassifier(),
    "chaid regressor": lambda: gputree.CHAIDRegressor(),
}

# With the share of missing training values.
SINGLE_COLUMN_CASES = [("regressor", 0.1), ("regressor", 0), ("id3", 0.1), ("c45", 0), ("chaid", 0)]
MIXED_COLUMNS = [("ordered", "float32", "boolean"), ("text", "code boolean", "zoned")]


def training_table(names, missing=0.1):
    """A table, and for each row a number that its values largely decide."""
    random, columns, effect = np.random.default_rng(0), {}, 0
    for name in names:
        values = COLUMNS[name]
        picks, is_missing = (
            random.integers(len(values), size=N_ROWS),
            random.random(N_ROWS) < missing,
        )
        columns[name] = values.take(pa.array(picks, mask=is_missing))
        effect += random.permutation(len(values) + 1)[np.where(is_missing, -1, picks)]
    return pa.table(columns), effect + (random.random(N_ROWS) < 0.05)


def fit(estimator, X, effect):
    coded = [name for name in X.column_names if name.startswith("code")]
    quarter = np.quantile(effect, [0.25, 0.5, 0.75]).searchsorted(effect)
    y = np.array(TEXTS)[quarter] if is_classifier(estimator) else effect / 7
    return estimator.set_params(categorical_features=coded).fit(X, y)


@cache
def case(kind, *names, missing=0.1):
    """A fitted model, and rows to predict."""
    X, effect = training_table(names, missing)
    model = fit(ESTIMATORS[kind](), X, effect)
    return model, probes(model, X)


def probes(model, X):
    """Random pairings of every column's telling values."""
    random = np.random.default_rng(1)
    choices = [_telling_values(model, at, column) for at, column in enumerate(X.columns)]
    n_rows = max(map(len, choices)) if len(choices) == 1 else max(N_ROWS, *map(len, choices))
    columns = [own.take(random.permutation(n_rows) % len(own)) for own in choices]
    return pa.table(columns, X.column_names)


def _telling_values(model, at, values):
    column, values = model.schema_.columns[at], values.combine_chunks()
    if pa.types.is_dictionary(values.type):
        values = values.dictionary
    more = []
    if pa.types.is_string(values.type):
        more = ["unseen", "o'h", "Å"]
    elif pa.types.is_floating(values.type):
        trees = [each.tree_ for each in np.ravel(getattr(model, "estimators_", [model]))]
        cuts = [t.threshold_between(*t.cuts()[1:])[t.cuts()[0] == at] for t in trees]
        on = np.concatenate(cuts)
        on = on[np.isfinite(on)].astype(f"f{values.type.byte_width}")
        more = [*on, *np.nextafter(on, np.inf), *np.nextafter(on, -np.inf), np.nan, -0.0]
    elif not pa.types.is_boolean(values.type):
        known = values.drop_null().view(f"int{values.type.bit_width}").to_numpy()
        if isinstance(column, RankedColumn):
            cuts = ticks(column.cuts) // (1000 if column.kind == "time" else 1)
            known = np.append(known, cuts.astype(known.dtype))
        elif not isinstance(column, CategoryColumn):
            known = np.arange(known.min(), known.max(), dtype=known.dtype)
        more = pa.array(np.unique([known - 1, known, known + 1])).view(values.type)
    return pa.concat_arrays(
        [values.unique(), pa.array(more, values.type), pa.nulls(1, values.type)]
    )


@cache
def chain():
    """A tree 1,499 deep."""
    X = pa.table({"x": np.arange(1500.0)})
    model = gputree.DecisionTreeClassifier().fit(X, np.arange(1500) % 2)
    assert model.get_depth() == 1499
    return model, pa.table({"x": [*np.arange(-1, 1501, 0.5), None]})


FORESTS = [
    gputree.RandomForestClassifier,
    gputree.RandomForestRegressor,
    gputree.ExtraTreesClassifier,
    gputree.ExtraTreesRegressor,
]
