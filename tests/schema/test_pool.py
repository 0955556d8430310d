"""Threads change nothing but the time that reading a long table takes."""

import threading
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from gputree.schema import ColumnError, Schema, exact, frame_values, pool, sources, values
from gputree.threads import threads
from gputree.training import inputs

N_ROWS = 500
CONTAINERS = {
    "pandas": lambda table: table.to_pandas(),
    "objects": lambda table: table.to_pandas().astype({"text": object, "late": object}),
    "categories": lambda table: table.to_pandas(strings_to_categorical=True),
    "pandas arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
    "arrow chunks": lambda table: pa.concat_tables([table[:7], table[:0], table[7:]]),
}


@pytest.fixture
def shorten_tasks(monkeypatch):
    def shorten():
        for module in (exact, frame_values, pool, sources, values):
            monkeypatch.setattr(module, "TASK_ROWS", 37)

    return shorten


def random_table(rng, last_number):
    def with_gaps(cells):
        return pa.array(cells, mask=rng.random(N_ROWS) < 0.2)

    return pa.table(
        {
            "number": np.append(rng.integers(-9, 9, N_ROWS - 1) / 2, last_number),
            "text": with_gaps(rng.integers(0, rng.integers(2, 900), N_ROWS).astype(str)),
            "gaps": with_gaps(rng.integers(0, 9, N_ROWS)),
            "late": ["a"] + [None] * (N_ROWS - 2) + ["b"],
            "blank": pa.nulls(N_ROWS, pa.string()),
            "time": with_gaps(rng.integers(0, 99, N_ROWS).astype("M8[s]")),
        }
    )


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    ("seed", "last", "dtype"), [(0, 1, "f4"), (1, np.nan, "f4"), (2, 0.1, "f8")]
)
def test_threads_give_the_same_schema_and_table(shorten_tasks, container, seed, last, dtype):
    rng = np.random.default_rng(seed)
    X, new = (CONTAINERS[container](random_table(rng, last)) for _ in range(2))
    schema, table = Schema.learn(X)
    encoded, running = schema.encode(new, "Model"), set(threading.enumerate())
    assert table.dtype == dtype
    shorten_tasks()
    for n_jobs in (1, 2, 5):
        own_schema, own_table = Schema.learn(X, open_pool=partial(threads, n_jobs))
        assert own_schema == schema
        assert_array_equal(own_table, table, strict=True)
        assert_array_equal(inputs.encode_table(new, schema, "Model", n_jobs), encoded, strict=True)
    assert set(threading.enumerate()) <= running


def test_the_first_bad_column_is_named_though_a_later_one_fails_sooner(shorten_tasks):
    shorten_tasks()
    X = pd.DataFrame({"slow": [*map(str, range(20_000)), 1], "quick": 1j})
    with pytest.raises(ColumnError, match="Column 'slow'"):
        inputs.learn_table(X, "from_dtype", 4)


def test_one_job_starts_no_thread(shorten_tasks, monkeypatch):
    shorten_tasks()
    X = random_table(np.random.default_rng(0), 0)
    monkeypatch.delattr(threading.Thread, "start")
    inputs.learn_table(X, "from_dtype", 1)
