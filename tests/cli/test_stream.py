import gzip
import re

import numpy as np
import pandas as pd
import pytest

import gputree
from gputree.cli.reading import csv_file, sampling

HOEFFDING = "--algorithm", "hoeffding", "--tie-threshold", 0.1


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(csv_file, "_BLOCK_BYTES", 1 << 14)
    monkeypatch.setattr(sampling, "SAMPLED_CELLS", 200)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=4000).round(3), "b": rng.choice([*"uvw"], 4000)})
    return frame.assign(y=np.where((frame["a"] > 0) | (frame["b"] == "u"), "yes", "no"))


def test_every_format_gives_the_tree_of_python(cli, write, model, table, tmp_path):
    expected = gputree.HoeffdingTreeClassifier(tie_threshold=0.1).fit(table[["a", "b"]], table["y"])
    text = table.to_csv(index=False).encode()
    table.astype({"b": "category"}).to_parquet(tmp_path / "t.parquet", row_group_size=700)
    files = write(text), write(gzip.compress(text), "t.gz"), tmp_path / "t.parquet"
    reports = {cli("train", file, "--target", "y", *HOEFFDING).report for file in files}
    assert len(reports) == 1
    assert gputree.export_text(expected) in reports.pop()

    first, rest = table[:1500].to_csv(index=False), table[1500:].to_csv(index=False)
    assert cli("train", write(first), "--target", "y", "-o", model, *HOEFFDING).report
    assert "On 2,500 rows, each predicted before" in cli("update", model, write(rest)).report
    assert gputree.export_text(gputree.load(model)) == gputree.export_text(expected)


def test_the_score_of_noise_is_chance(train, table):
    table["y"] = np.random.default_rng(1).integers(0, 2, len(table))
    eager = "--algorithm", "hoeffding", "--tie-threshold", 1, "--grace-period", 5
    report = train(table[:1500].to_csv(index=False), *eager).report
    assert 45 < float(re.search(r"learned: accuracy ([\d.]+)%", report)[1]) < 55


def test_kinds_come_from_the_whole_file(train, model, table):
    row = np.arange(len(table))
    table["late"] = np.where(row < 3990, "", "1.5")
    table["code"] = np.where(row < 1000, "12", np.where(row % 2, "007", "012"))
    table["day"] = np.where(row < 2000, "01/02/2024", "25/02/2024")
    table["name"] = [f"person {at}" for at in row]
    table["y"] = np.where(row < 1000, row % 2, np.where(row % 2, "1", "other"))
    report = train(table.to_csv(index=False), *HOEFFDING, "--task", "classification").report
    assert "'day' in the order dmy" in report
    assert "Left out 'name'" in report
    loaded = gputree.load(model)
    kinds = [column.kind for column in loaded.schema_.columns]
    assert kinds == ["number", "category", "number", "category", "date"]
    assert loaded.classes_.tolist() == ["0", "1", "other"]


@pytest.mark.parametrize("rows", [[3900], range(3900, 4000)])
def test_a_late_bad_cell_is_named_and_changes_nothing(cli, train, write, model, table, rows):
    assert train(table[:100].to_csv(index=False), *HOEFFDING).report
    before = model.read_bytes()
    table["a"] = table["a"].astype(object).mask(table.index.isin(rows), "oops")
    text = table.to_csv(index=False)
    assert re.search(r"data row (39\d\d|4000), column 'a'", train(text, *HOEFFDING).error)
    assert "data row 3901, column 'a'" in cli("update", model, write(text)).error
    assert model.read_bytes() == before


def test_a_sorted_file_is_pointed_out(train, table):
    with pytest.warns(UserWarning, match="as if sorted"):
        assert train(table[:500].sort_values("y").to_csv(index=False), *HOEFFDING).report


def test_amounts_are_refused(train):
    assert "cannot do regression" in train("a,y\n1,0.5\n2,1.5\n", *HOEFFDING).error
