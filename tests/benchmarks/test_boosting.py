"""The boosting cases, their peers and their targets."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import UnavailableError, timing
from benchmarks.accuracy.comparisons import COMPARISONS, held_out_score
from benchmarks.cases import BINNED_BOOSTERS, BOOSTING_CASES
from benchmarks.contenders import CONTENDERS
from benchmarks.contenders.base import Setup
from benchmarks.runner import run_cases
from benchmarks.tables.real_tables import RealTable
from benchmarks.tables.registry import TABLES
from benchmarks.targets import judge

CASES = {case.name: case for case in BOOSTING_CASES}


@pytest.mark.parametrize(
    "name", ["gputree-numpy", "scikit-learn", "xgboost-exact", *BINNED_BOOSTERS]
)
@pytest.mark.parametrize("table_name", ["continuous", "regression", "many_classes"])
def test_every_booster_grows_full_trees_for_as_many_rounds(name, table_name):
    table = TABLES[table_name](400, 6)
    booster = CONTENDERS[name](Setup(2, 1, parameters={"n_estimators": 2}, algorithm="boosting"))
    try:
        model = booster.fit(table.X, table.y, table.classes)
    except UnavailableError as reason:
        pytest.skip(str(reason))
    n_trees = 2 * (table.classes if table_name == "many_classes" else 1)
    assert 3 * n_trees < booster.forest_leaves(model) <= 4 * n_trees
    assert booster.predict(model, table.X).shape == table.y.shape


@pytest.mark.parametrize(("table", "n_predictions"), [("continuous", 2), ("regression", 1)])
def test_a_case_gives_its_targets_figures(table, n_predictions, monkeypatch):
    pytest.importorskip("xgboost"), pytest.importorskip("lightgbm")
    monkeypatch.setattr(timing, "SLOW_SECONDS", 0)
    case = replace(CASES[f"boosting-3-{table}"], rows=200, parameters={"n_estimators": 2})
    verdicts = judge(list(run_cases([case], 1, None)), {"threads": 1})
    actions = ["fit", "fit", "predict", "predict_proba"][: 2 + n_predictions]
    assert [verdict.target.split()[0] for verdict in verdicts] == actions
    assert all(verdict.measured > 0 for verdict in verdicts)


def test_lightgbm_reads_held_out_text_by_value():
    pd, _ = pytest.importorskip("pandas"), pytest.importorskip("lightgbm")
    words = np.append(np.tile(["b", "c"], 100), ["a"])  # only one side of the split has an "a"
    table = RealTable(pd.DataFrame({"word": words}), (words == "b") * 1.0, None)
    _, peer = COMPARISONS["boosting"]
    assert held_out_score(peer("Regressor", 0), table, 0) > 0.9
