"""The cases and peers of ID3, C4.5 and CHAID."""

import sys
from dataclasses import replace

import pytest

from benchmarks import timing
from benchmarks.cases import ALL_CASES, CLASSIC_CASES, PARTS, SLOW_PEER_CASES
from benchmarks.contenders import CONTENDERS
from benchmarks.contenders.base import Setup
from benchmarks.runner import run_cases
from benchmarks.tables import synthetic
from benchmarks.targets import SPEED_TARGETS, judge


@pytest.fixture(autouse=True)
def _one_run(monkeypatch):
    monkeypatch.setattr(timing, "SLOW_SECONDS", 0)


def run(case):
    small = replace(case, rows=300, table=case.table.replace("flights", "few_valued"), columns=3)
    (result,) = run_cases([small], 1, None)
    assert result.passed
    return result


def test_every_target_names_contenders_of_its_case():
    contenders = {case.name: set(case.contenders) for case in ALL_CASES}
    for target in SPEED_TARGETS:
        assert {target.contender, *target.peers} & set(CONTENDERS) <= contenders[target.case]


@pytest.mark.parametrize("case", CLASSIC_CASES, ids=lambda case: case.name)
def test_the_default_cases_need_no_peer(case):
    result = run(case)
    assert tuple(result.measured) == case.contenders
    assert all(verdict.measured > 0 for verdict in judge([result], {"threads": 1}))


def test_cart_is_grown_to_the_same_size():
    table, setup = synthetic.continuous(2000, 6), Setup(None, 1, algorithm="chaid")
    own, by_leaves, by_depth = (
        CONTENDERS[name](setup).fit(table.X, table.y, 2).tree_
        for name in ("gputree-numba", "cart-by-leaves", "cart-by-depth")
    )
    assert own.significance is not None
    assert by_leaves.node_count - own.node_count in (0, 1)
    assert by_depth.level_starts[-2] < own.node_count <= by_depth.node_count


@pytest.mark.parametrize("case", SLOW_PEER_CASES, ids=lambda case: case.name)
def test_absent_peers_are_skipped_with_a_reason(case, monkeypatch, tmp_path):
    monkeypatch.setenv("WEKA_JAR", str(tmp_path / "absent.jar"))
    for package in ("c50py", "chefboost.Chefboost", "CHAID"):
        monkeypatch.setitem(sys.modules, package, None)
    result = run(case)
    assert not any(case in part for part in PARTS.values())
    assert tuple(result.skipped) == case.contenders[1:]
    assert all("is not installed" in reason for reason in result.skipped.values())
