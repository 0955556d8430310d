"""Model files that hold a tree of kind `oblique` or `linear`."""

import json

import numpy as np
import pytest
from numpy.testing import assert_equal

import gputree
from gputree.estimators.saving import ModelFileError
from tests import FIXTURES
from tests.algorithms.linear.tables import ESTIMATORS, fitted_on_frame, new_shops, raw_frame, shops

WITH_EFFECTS = "linear-effects-v1.gputree"


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_loaded_model_is_the_same(name, tmp_path):
    model = fitted_on_frame(name)
    model.save(tmp_path / "model")
    loaded = gputree.load(tmp_path / "model")
    assert type(loaded) is type(model)
    assert_equal(vars(loaded), vars(model))
    assert gputree.export_text(loaded) == gputree.export_text(model)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_version_1_files_still_predict(name):
    expected = json.loads((FIXTURES / "fitted-predictions-v1.json").read_text())[name]
    model = gputree.load(FIXTURES / f"{name}-v1.gputree")
    assert model.predict(raw_frame()[0][:100]).tolist() == expected


def test_a_file_with_category_effects_still_predicts():
    expected = json.loads((FIXTURES / "linear-effects-predictions-v1.json").read_text())
    assert gputree.load(FIXTURES / WITH_EFFECTS).predict(new_shops()).tolist() == expected


def test_a_file_keeps_the_levels_that_only_an_equation_reads(tmp_path):
    model = gputree.LinearTreeRegressor().fit(*shops())
    assert set(model.tree_.effect_terms) - set(model.tree_.feature) >= {2, 3}
    model.save(tmp_path / "model")
    loaded = gputree.load(tmp_path / "model")
    assert loaded.tree_ == model.tree_
    assert_equal(loaded.predict(new_shops()), model.predict(new_shops()))
    assert list(loaded.schema_.n_categories) == [4, 0, 3, 5, 0]


DAMAGE = {
    "a term beyond the table": ("terms", "feature", lambda old: old + 5),
    "a term of a category": ("terms", "feature", lambda old: np.where(old == 1, 3, old)),
    "a sum that is not finite": ("terms", "coefficient", lambda old: old + np.inf),
    "a sum not led by 1": ("terms", "coefficient", lambda old: old * 2),
    "too few sizes": ("terms", "size", lambda old: old[1:]),
    "a negative size": ("terms", "size", lambda old: -old),
    "too few coefficients": ("models", "coefficient", lambda old: old[:, 1:]),
    "a stand-in that is missing": ("models", "fill", lambda old: old * np.nan),
    "bounds out of order": ("models", "lower", lambda old: old + 1e9),
    "a regressor beyond the table": (None, "regressors", lambda old: old + 5),
    "effects of a number": ("effects", "feature", lambda old: np.maximum(old, 1)),
    "effects of the wrong levels": ("effects", "count", lambda old: np.roll(old, 1)),
    "too few effects": ("effects", "effect", lambda old: old[1:]),
    "an effect that is missing": ("effects", "effect", lambda old: old * np.nan),
    "too few scales": ("effects", "scale", lambda old: old[1:]),
}


@pytest.mark.parametrize(("part", "field", "edit"), DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_file_is_refused(part, field, edit, tmp_path):
    name = "oblique-regressor" if part == "terms" else "linear"
    model = gputree.load(FIXTURES / (WITH_EFFECTS if part == "effects" else f"{name}-v1.gputree"))
    holder = getattr(model.tree_, part) if part else model.tree_
    setattr(holder, field, edit(getattr(holder, field)))
    model.save(tmp_path / "model")
    with pytest.raises(ModelFileError):
        gputree.load(tmp_path / "model")
