import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import tree

from benchmarks.accuracy import comparisons, defaults
from benchmarks.tables.real_tables import RealTable


def test_a_comparison_runs_where_it_has_the_task_and_joins_the_record(tmp_path, monkeypatch):
    peer = partial(comparisons.one_hot, tree, "DecisionTree")
    monkeypatch.setitem(comparisons.COMPARISONS, "c45", (partial(comparisons.ours, "C45"), peer))
    path = tmp_path / "accuracy.json"
    for name, *tables in (("c45", "wine", "diabetes"), ("forest", "wine")):
        comparisons.main(
            ["--comparisons", name, "--tables", *tables, "--seeds=2", f"--json={path}"]
        )
    cases = json.loads(path.read_text())["cases"]
    assert [each["case"] for each in cases] == ["c45 on wine", "forest on wine"]
    assert all(min(each["own"] + each["peer"]) > 0.8 for each in cases)


def test_the_defaults_are_scored_beside_their_variants(tmp_path, monkeypatch, capsys):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"word": rng.choice(list("abc"), 60), "size": rng.random(60)})
    table = RealTable(X, (X["word"] == "b").to_numpy(int), 2)
    monkeypatch.setitem(comparisons.TEXT_TABLES, "words", lambda: table)
    monkeypatch.setattr(defaults, "NOISE_LEVELS", (50,))
    comparisons.main(["--defaults", "words", "--seeds=2", f"--json={tmp_path / 'scores.json'}"])
    forest, tree = json.loads((tmp_path / "scores.json").read_text())["cases"]
    assert tree["scores"] == {name: [1, 1] for name in ("default", "no penalty", "noise 50")}
    assert forest["scores"]["scikit-learn"] == [1, 1]
    assert "default tree on words" in capsys.readouterr().out


@pytest.mark.parametrize(("shift", "outcome"), [(0, "level"), (0.1, "better"), (-0.1, "WORSE")])
def test_a_difference_is_judged_against_the_seeds(shift, outcome):
    own = [score + shift for score in (0.51, 0.69, 0.81)]
    assert comparisons.Scores("", 1, 1, "R2", own, [0.5, 0.7, 0.8]).outcome == outcome
