import csv
import io
import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import pytest

import gputree

TABLE = "=a,y\n-3,=b()\n-1,@c\n-1,@c\n1,=b()\n"


@pytest.fixture
def export(cli, train, model, tmp_path):
    train(TABLE)
    return lambda name, *options: cli("export", model, "-o", tmp_path / name, *options)


@pytest.fixture
def exported(export, tmp_path):
    def content(name, *options):
        assert export(name, *options).report == ""
        return (tmp_path / name).read_bytes()

    return content


def test_text_formats_are_those_of_python(exported, model):
    tree = gputree.load(model)
    assert exported("tree.HTML").decode() == gputree.export_html(tree)
    assert exported("tree.dot", "--max-depth", 1).decode() == (
        gputree.export_graphviz(tree, max_depth=1)
    )
    assert exported("tree.sql", "--dialect", "postgres").decode().strip() == (
        gputree.export_sql(tree, dialect="postgres")
    )


def test_sql_runs(exported):
    query = f'SELECT {exported("tree.sql").decode()} FROM (SELECT ? AS "=a")'
    with closing(sqlite3.connect(":memory:")) as database:
        assert [database.execute(query, [a]).fetchone() for a in (-1, 1)] == [("@c",), ("=b()",)]


@pytest.mark.parametrize(("first", "second"), [("no", "yes"), (0, 1), ("false", "true")])
def test_sql_scores(cli, train, model, tmp_path, first, second):
    train(f"a,y\n1,{first}\n2,{second}\n")
    path = tmp_path / "tree.sql"
    for options, expected in {("--probability-of", first): 0, ("--leaf",): 2}.items():
        assert cli("export", model, "-o", path, *options).status == 0
        with closing(sqlite3.connect(":memory:")) as database:
            found = database.execute(f"SELECT {path.read_text()} FROM (SELECT 2 AS a)")
            assert found.fetchall() == [(expected,)]


def test_pictures(exported):
    assert ElementTree.fromstring(exported("tree.svg")).tag.endswith("svg")
    assert exported("tree.png", "--max-depth", 1).startswith(b"\x89PNG")


def test_onnx(exported, model):
    assert exported("tree.onnx") == gputree.export_onnx(gputree.load(model)).SerializeToString()


def test_no_cell_starts_a_formula(exported, predict):
    rules = list(csv.DictReader(io.StringIO(exported("tree.csv").decode())))
    assert [(row["rule"], row["prediction"]) for row in rules] == [
        ("'=a <= -2", "'=b()"),
        ("'-2 < =a <= 0 or missing", "'@c"),
        ("'=a > 0", "'=b()"),
    ]
    written = predict(TABLE, "--explain", "--probabilities", "--keep", "=a", "y").report
    cells = [cell for row in csv.reader(io.StringIO(written)) for cell in row]
    assert len(cells) == 30
    assert {cell for cell in cells if cell.startswith(("=", "@", "+", "-"))} == {"-3", "-1"}


def test_nodes_of_another_table_start_no_formula(exported, write):
    rows = write("=a,y\n-1,@c\n-1,=b()\n5,=b()\n", "new.csv")
    text = exported("nodes.csv", "--nodes", "--data", rows, "--target-class", "@c").decode()
    nodes = list(csv.DictReader(io.StringIO(text)))
    assert [nodes[0][name] for name in ("parent", "rows", "count_@c")] == ["", "3", "1"]
    [best] = [node for node in nodes if node["rank"] == "1"]
    assert (best["rule"], best["prediction"], best["index"]) == ("'-2 < =a <= 0", "'@c", "1.5")
    assert not any(cell.startswith(("=", "@", "-")) for node in nodes for cell in node.values())


def test_pictures_of_a_table(exported, export, write):
    rows, new = write(TABLE, "rows.csv"), write("=a\n7\n-1\n", "new.csv")
    assert b"On 4 given rows" in exported("a.svg", "--gains", "index", "--data", rows)
    assert b"probability" in exported("a.svg", "--fit", "=a", "--data", rows)
    assert b"this row: -1" in exported("a.svg", "--data", new, "--row", 2)
    assert "has 2 rows" in export("a.svg", "--data", new, "--row", 3).error
    assert "also an input" in export("rows.csv", "--nodes", "--data", rows).error


def test_long_files_are_explained_in_order(train, predict):
    train("a,y\n1,low\n2,high\n")
    lines = predict("a\n" + "1\n2\n2\n" * 2000, "--explain").report.splitlines()
    assert lines[:2] == ["prediction,explanation", "low,a <= 1.5 => class: low (100.0% of 1 row)"]
    assert lines[1:] == lines[1:4] * 2000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tree.pdf", "must end in .html, .svg, .png, .dot, .sql, .onnx, .csv"),
        ("tree.csv --dialect duckdb", "--dialect is for .sql, not .csv"),
        ("tree.sql --max-depth 0", "--max-depth is for .svg, .png, .dot, not .sql"),
        ("tree.sql --probability-of d", "--probability-of names 'd', but the classes are"),
        ("tree.sql --leaf --probability-of d", "not allowed with"),
        ("tree.onnx --leaf", "--leaf is for .sql, not .onnx"),
        ("tree.sql --dialect oracle", "invalid choice"),
        ("tree.png --nodes", "--nodes is for .csv, not .png"),
        ("tree.dot --data a.csv", "--data is for .svg, .png, .csv, not .dot"),
        ("tree.csv --data a.csv", "--data needs --nodes"),
        ("tree.png --row 1", "--row needs a table"),
        ("tree.png --gains --max-depth 1", "not for --gains"),
        ("tree.csv --target-class @c", "needs --nodes or --gains"),
        ("tree.csv --nodes --target-class c", "names 'c', but the classes are"),
        ("no/tree.csv", "does not exist"),
    ],
)
def test_refusals(export, arguments, message):
    assert message in export(*arguments.split()).error


def test_a_failed_export_leaves_the_old_file(export, write, monkeypatch):
    def refuse(model):
        raise ValueError("the reason")

    monkeypatch.setattr(gputree, "export_rules", refuse, raising=False)
    old = write("old", "tree.csv")
    assert "the reason" in export("tree.csv").error
    assert old.read_text() == "old"
