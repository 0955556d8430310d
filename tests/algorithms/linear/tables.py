"""Seeded tables with slanted boundaries and kinks."""

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from gputree import LinearTreeRegressor, ObliqueTreeClassifier, ObliqueTreeRegressor

ESTIMATORS = {
    "oblique-classifier": ObliqueTreeClassifier,
    "oblique-regressor": ObliqueTreeRegressor,
    "linear": LinearTreeRegressor,
}


def slanted(n_rows, n_columns=6, seed=0, gaps=0.0, noise=0.3):
    """The last column holds the codes of four categories."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_columns))
    X[:, -1] = random.integers(4, size=n_rows)
    y = X[:, 0] + 2 * X[:, 1] + 2 * np.abs(X[:, 2]) + 3 * (X[:, -1] % 2)
    X[random.random(X.shape) < gaps] = np.nan
    return X, y + noise * random.normal(size=n_rows)


def target_for(model, y, n_classes=3):
    if not is_classifier(model):
        return y
    return np.quantile(y, np.arange(1, n_classes) / n_classes).searchsorted(y)


def raw_frame():
    """The version-1 files were fitted on this, less every fifth row. Never regenerate them."""
    n = np.arange(600)
    age, pay, city, day = 20 + n * 37 % 101 / 2, 1000 + n * 53 % 97 * 31, n % 7 % 3, n * 13 % 31
    X = pd.DataFrame(
        {
            "age": age,
            "R&D<1": pay * 1.0,
            "owns": n % 11 < 5,
            "city": np.where(n % 25 == 0, "Unseen", np.array(["Oslo", "Åre", "O'H"])[city]),
            "day": pd.to_datetime(day, unit="D"),
        }
    )
    y = np.abs(age - 40) + pay / 100 + 4 * X["owns"] + 12 * (city == 1) + 9 * (day > 15)
    for at, name in enumerate(["age", "R&D<1", "city", "day"]):
        X[name] = X[name].mask((n + 5 * at) % 43 == 0)
    return X, y.to_numpy() + n * 17 % 13 / 13


def shops():
    """Each kind of category has an effect. linear-effects-v1.gputree holds it: never change it."""
    n = np.arange(400)
    area, code = n * 37 % 101 / 2, n * 3 % 13 % 5
    city, size = np.where(n % 19, n % 7 % 4, -1), np.where(n % 23, n * 5 % 11 % 3, -1)
    X = pd.DataFrame(
        {
            "city": np.array(["Oslo", "Åre", "O'H", "<b>", None])[city],
            "area": area,
            "size": pd.Categorical.from_codes(size, ["S", "M", "L"], ordered=True),
            "code": pd.Categorical(code * 1.5),
            "idle": np.where(n % 2, "odd", "even"),
        }
    )
    y = np.abs(area - 25) + np.array([0, 5, -3, 2, 6])[city] * (1 + (area > 25))
    return X, y + np.array([0, 4, 1, 3])[size] + code * 7 % 5 + n * 17 % 29 / 29


def new_shops():
    """With unseen and missing values in every column of categories."""
    X, n = shops()[0][:60], np.arange(60)
    X["city"] = X["city"].mask(n % 5 == 1, "Unseen")
    X["area"] = X["area"].mask(n % 11 == 5)
    X["size"] = X["size"].astype(object).mask(n % 7 == 2, "XL")
    X["code"] = X["code"].astype(float).mask(n % 6 == 3, 99).mask(n % 9 == 4)
    return X


def fitted_on_frame(name, **parameters):
    (X, y), model = raw_frame(), ESTIMATORS[name](**{"max_depth": 5, **parameters})
    is_training = X.index % 5 > 0
    return model.fit(X[is_training], target_for(model, y)[is_training])
