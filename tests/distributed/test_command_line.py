"""`--scheduler` gives the model and the score of the same rows in one file."""

from contextlib import nullcontext
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import gputree
from gputree.distributed import cluster as clusters
from tests.cli.conftest import cli  # noqa: F401
from tests.distributed.tables import N_ROWS, assert_same_model, frame, numbers


@pytest.fixture
def train(cli, tmp_path):  # noqa: F811
    table, _, labels = frame()
    table["y"] = labels.where(np.arange(N_ROWS) % 50 > 0)
    table["id"] = [f"row {at}" for at in range(N_ROWS)]
    table.loc[7:999, "gaps"] = np.nan  # in all of the largest file
    table.to_parquet(tmp_path / "whole.parquet")
    (tmp_path / "parts").mkdir()
    for at, (start, stop) in enumerate(pairwise([0, 0, 7, 1000, N_ROWS])):
        table[start:stop].to_parquet(tmp_path / "parts" / f"{at}.parquet")
    common = "--target", "y", "--max-depth", 3, "-o", tmp_path / "model"
    return lambda name, *options: cli("train", tmp_path / name, *common, *options)


def test_same_model_and_score(train, cluster, tmp_path):
    alone = train("whole.parquet", "--folds", 2).report
    expected = gputree.load(tmp_path / "model")
    report = train("parts/*.parquet", "--folds", 2, "--scheduler", cluster.scheduler_address).report
    model = gputree.load(tmp_path / "model")
    assert (model.tree_, model.schema_) == (expected.tree_, expected.schema_)
    assert report.split("Task:")[1] == alone.split("Task:")[1]
    for note in ("Read 3 files on 3 workers.", "Left out 'id'", "Dropped 30 rows"):
        assert note in report


def test_one_file_shows_how_to_read_the_codes_of_another(cli, cluster, tmp_path):  # noqa: F811
    for at, codes in enumerate([["AS", "EU", "SA"], ["EU", "NA"]]):
        pd.DataFrame({"a": codes, "y": codes}).to_parquet(tmp_path / f"{at}.parquet")
    options = "--target", "y", "--scheduler", cluster.scheduler_address, "-o", tmp_path / "model"
    report = cli("train", tmp_path, *options).report
    assert "Kept 'NA' as a category of 'a', 'y'" in report
    assert "Took" not in report
    assert gputree.load(tmp_path / "model").predict(pd.DataFrame({"a": ["NA"]})) == ["NA"]


def test_a_forest_on_the_local_cluster(train, client, monkeypatch):
    monkeypatch.setattr(clusters, "local_processes", lambda: nullcontext(client))
    options = "--algorithm", "forest", "--trees", 2, "--task", "classification"
    assert "Forest: 2 trees" in train("parts", "--scheduler", "local", *options).report


def test_refusals(train, cluster, tmp_path):
    on_cluster = "--scheduler", cluster.scheduler_address
    assert "no file matches" in train("none/*.parquet", *on_cluster).error
    assert (
        "cart or forest or extra-trees" in train("parts", *on_cluster, "--algorithm", "c45").error
    )
    assert "also an input" in train("parts", *on_cluster, "-o", tmp_path / "parts/1.parquet").error
    (tmp_path / "parts" / "5.parquet").write_text("x,y\n1,2\n")
    assert "5.parquet as Parquet" in train("parts", *on_cluster).error


def test_local_processes_take_a_gpu_each_and_share_the_machine(monkeypatch):
    def visible():
        import os

        return os.environ["CUDA_VISIBLE_DEVICES"]

    monkeypatch.setattr(clusters, "_visible_gpus", lambda: ["3", "5"])
    monkeypatch.setattr(clusters, "CPU_COUNT", 5)
    with clusters.local_processes() as client:
        workers = client.scheduler_info()["workers"].values()
        assert sorted(each["nthreads"] for each in workers) == [2, 3]
        assert [each["memory_limit"] for each in workers] == [clusters.MEMORY_LIMIT // 2] * 2
        found = client.run(visible)
        X, target, _, _ = numbers()
        assert_same_model(gputree.DecisionTreeRegressor(max_depth=5, backend="numpy"), X, target)
    assert sorted(found.values()) == ["3", "5"]
    assert all(address.startswith("tcp://127.0.0.1:") for address in found)
