"""The benchmark of streams runs, on a thousandth of its rows."""

import json

from benchmarks.streams import hoeffding
from benchmarks.streams.__main__ import main


def test_a_small_run_records_every_part(tmp_path, monkeypatch):
    monkeypatch.delitem(hoeffding.STREAMS, "flights")  # slow to read
    assert main(["--scale", "0.001", "--output", str(tmp_path / "streams.json")]) == 0
    record = json.loads((tmp_path / "streams.json").read_text())
    assert record["memory"]["readings"][-1]["rows"] == 50_000
    assert [each["gputree"]["rows"] for each in record["streams"]] == [1000] * 3
    assert [each["identical_trees"] for each in record["lossless"]] == [True, True]
