"""The cases and peers of oblique trees and model trees."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import timing
from benchmarks.accuracy import comparisons
from benchmarks.cases import FITTED_CASES
from benchmarks.contenders import CONTENDERS
from benchmarks.contenders.base import Setup
from benchmarks.runner import run_cases


@pytest.mark.parametrize("case", FITTED_CASES, ids=lambda case: case.name)
def test_the_cases_run(case, monkeypatch):
    monkeypatch.setattr(timing, "SLOW_SECONDS", 0)
    (result,) = run_cases([replace(case, rows=300, columns=3)], 1, None)
    assert result.passed
    assert set(result.measured) >= set(case.contenders) - {"lightgbm-linear"}


def test_lightgbms_timed_tree_is_linear_and_of_full_depth():
    pytest.importorskip("lightgbm")
    X, peer = np.linspace(0, 1, 400)[:, None], CONTENDERS["lightgbm-linear"](Setup(2, 1))
    model = peer.fit(X, 3 * X[:, 0], None)
    np.testing.assert_allclose(peer.predict(model, X), 3 * X[:, 0], atol=1e-4)
    assert len(set(peer.apply(model, X))) == 4


def test_leaves_are_counted_and_an_absent_peer_is_skipped(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("WEKA_JAR", str(tmp_path / "absent.jar"))
    [scores] = comparisons.compare(["linear-m5p", "oblique-cart"], ["diabetes"], 2)
    assert min(scores.own_leaves, scores.peer_leaves) > 1
    assert "linear-m5p skipped: Weka is not installed" in capsys.readouterr().out
