import re

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from gputree import DecisionTreeClassifier, DecisionTreeRegressor
from tests.export.wording_oracle import KINDS, fitted


def test_the_layout():
    X = pd.DataFrame({"two\nlines": [1, 1, 1, 1], "city": ["a", "a", "b", "b"]})
    model = DecisionTreeClassifier(max_depth=3).fit(X, ["no", "no", "yes", "yes"], [3, 3, 1, 1])
    assert re.sub(r"Defaults.*(?=Backend)", "", model.describe(), flags=re.DOTALL) == (
        "DecisionTreeClassifier\n"
        "Data         4 rows of weight 8, 2 columns\n"
        "             number: 'two\\nlines'\n"
        "             category: city\n"
        "Target       2 classes, by weight: no (75.0%), yes (25.0%)\n"
        "Parameters   max_depth=3\n"
        "Backend      numpy\n"
        "Size         depth 1, 2 leaves, 3 nodes\n"
        "Importances  100.0%  city\n"
        "               none  in 1 column\n"
    )


@pytest.mark.parametrize("kind", KINDS)
def test_every_parameter_and_importance_is_there(kind):
    model, X, _ = fitted(kind, 0.1)
    text = model.describe()
    assert all(f"{name}={value!r}" in text for name, value in model.get_params().items())
    for name, importance in zip(X, model.feature_importances_, strict=True):
        assert (f"{importance:.1%}  {name}\n" in text) == (importance > 0)


def test_a_wide_table_and_long_parameters_stay_brief():
    rng = np.random.default_rng(0)
    folds = [(np.arange(100), np.arange(100, 200))] * 2
    X, y = rng.random((200, 300)), rng.random(200)
    assert "other columns" in DecisionTreeRegressor(cv=folds).fit(X, y).describe().splitlines()[-2]
    text = DecisionTreeRegressor(ccp_alpha="cv", cv=folds).fit(X, y).describe()
    assert "... 280 more" in text
    assert "chosen by cross-validation" in text
    assert len(text) < 2500


def test_an_unfitted_model():
    with pytest.raises(NotFittedError):
        DecisionTreeClassifier().describe()
