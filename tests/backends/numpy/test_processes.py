"""Long fits in worker processes give what threads give."""

import joblib
import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

import gputree
from gputree import tuning
from gputree.engine.trainer import _Job
from gputree.export.fitted import fitted_trees
from tests.tables import KINDS, random_problem

MODELS = [
    gputree.RandomForestClassifier(4, class_weight="balanced_subsample", categorical_features=[0]),
    gputree.ExtraTreesRegressor(4),
    gputree.DecisionTreeClassifier(ccp_alpha="cv", cv=3),
    gputree.ObliqueTreeRegressor(ccp_alpha="1se", cv=3),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_the_model_is_the_same(model, monkeypatch, capsys):
    X, y, weights = random_problem(KINDS[1], 1, 300, n_features=4, levels=(5,))
    X = sparse.csr_array(X) if "Extra" in repr(model) else X
    model = clone(model).set_params(max_depth=4, n_jobs=2, random_state=0, verbose=1)
    expected, done, report_done = (
        fitted_trees(clone(model).fit(X, y, weights)),
        [],
        _Job.report_done,
    )
    monkeypatch.setattr(_Job, "report_done", lambda job: done.append(report_done(job)))
    sizes = {"process_cells": 1, "forest_rows": 1, "block_cells": 256, "small_node_rows": 50}
    with tuning.override(**sizes), joblib.parallel_config(max_nbytes=100):
        assert fitted_trees(model.fit(X, y, weights)) == expected
    assert len(done) == 4
    assert not any(isinstance(value, np.memmap) for value in vars(fitted_trees(model)[0]).values())
    assert "100%" in capsys.readouterr().err
