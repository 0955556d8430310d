"""A file with a valid checksum is refused at `load`, or else gives a model that works."""

import numpy as np
import pytest

import gputree
from gputree.storage.model_file import read_model_file, write_model_file
from tests.storage.test_released_models import RELEASED, released_table

PROGRESS, FITTED = ("estimator", "progress"), ("estimator", "fitted")
HUGE_LOSSES = dict.fromkeys(
    ("ccp_alpha", "n_leaves", "train_risk", "cv_error", "cv_standard_error"), np.array([1e308])
)


def edited(name, place, edit, folder):
    """The released file of this estimator, with one entry changed."""
    path = folder / "model"
    path.write_bytes(RELEASED[f"v1-{name}.gputree"])
    contents = read_model_file(path)
    holder = contents._asdict()
    for key in place[:-1]:
        holder = entries(holder)[key]
    entries(holder)[place[-1]] = edit(entries(holder).get(place[-1]))
    write_model_file(path, contents)
    return path


def entries(holder):
    if isinstance(holder, list):
        return dict(enumerate(holder))
    return holder if isinstance(holder, dict) else vars(holder)


def filled(value):
    return lambda array: np.full_like(array, value)


@pytest.mark.parametrize(
    ("name", "place", "edit"),
    [
        ("CHAIDClassifier", ("trees", 0, "significance", "log_p"), filled(1e308)),
        ("CHAIDRegressor", ("trees", 0, "significance", "statistic"), filled(np.inf)),
        ("CHAIDRegressor", ("trees", 0, "significance", "dof"), filled(-1)),
        ("DecisionTreeRegressor", ("trees", 0, "targets", "impurity"), filled(np.inf)),
        ("DecisionTreeRegressor", ("trees", 0, "targets", "weight"), filled(1e308)),
        ("DecisionTreeRegressor", (*FITTED, "ccp_alpha_"), str),
        ("DecisionTreeRegressor", (*FITTED, "cv_results_"), lambda _: {}),
        ("DecisionTreeRegressor", (*FITTED, "cv_results_"), lambda _: HUGE_LOSSES),
        ("DecisionTreeRegressor", (*FITTED, "oob_score_"), lambda _: 0.5),
        ("ObliqueTreeRegressor", ("trees", 0, "terms", "share"), filled(np.inf)),
        ("IncrementalTreeClassifier", (*PROGRESS, "declared"), lambda _: 5),
        ("IncrementalTreeClassifier", (*PROGRESS, "declared"), lambda _: np.arange(2)),
        ("IncrementalTreeClassifier", (*PROGRESS, "declared"), lambda _: np.array(["b", "a"])),
        ("IncrementalTreeRegressor", (*PROGRESS, "declared"), lambda _: np.arange(2)),
        ("IncrementalTreeClassifier", (*PROGRESS, "classes"), np.ndarray.tolist),
        ("IncrementalTreeRegressor", (*PROGRESS, "n_arrived"), lambda _: 10**30),
        ("IncrementalTreeRegressor", (*PROGRESS, "n_arrived"), lambda _: -1),
        ("IncrementalTreeRegressor", (*PROGRESS, "ranked", 5), lambda values: values[:, None]),
        ("IncrementalTreeRegressor", (*PROGRESS, "weights"), filled(1e308)),
        ("IncrementalTreeRegressor", (*PROGRESS, "weights"), filled(0)),
        ("HoeffdingTreeClassifier", (*PROGRESS, "classes"), np.flip),
        ("HoeffdingTreeClassifier", (*PROGRESS, "histograms", "sums"), filled(2**63 - 1)),
        ("HoeffdingTreeClassifier", ("trees", 0, "n_node_samples"), filled(2**63 - 1)),
    ],
    ids=lambda part: str(part[-1]) if isinstance(part, tuple) else "",
)
def test_what_would_fail_later_is_refused(name, place, edit, tmp_path):
    with pytest.raises(gputree.ModelFileError, match="not a valid model"):
        gputree.load(edited(name, place, edit, tmp_path))


def numeric_arrays(holder, place=()):
    """The place of each."""
    for key, value in entries(holder).items():
        if isinstance(value, np.ndarray):
            yield from [(*place, key)] * (value.dtype.kind in "if" and value.size > 0)
        elif isinstance(value, dict | list) or hasattr(value, "__dataclass_fields__"):
            yield from numeric_arrays(value, (*place, key))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "name",
    [
        *("C45Classifier", "CHAIDRegressor", "ObliqueTreeClassifier", "LinearTreeRegressor"),
        *("IncrementalTreeClassifier", "HoeffdingTreeClassifier"),
    ],
)
def test_an_extreme_value_in_any_array(name, tmp_path):
    random, n_loaded = np.random.default_rng(0), 0

    def with_an_extreme(array):
        limits = (np.finfo if array.dtype.kind == "f" else np.iinfo)(array.dtype)
        choices = [limits.min, limits.max, 0, *[np.nan, np.inf] * (array.dtype.kind == "f")]
        array.flat[random.integers(array.size)] = choices[random.integers(len(choices))]
        return array

    sound = edited(name, (*FITTED, "backend_"), str, tmp_path)
    X, y = released_table(gputree.load(sound))
    contents = read_model_file(sound)
    stored = contents._replace(trees=[tree.__getstate__() for tree in contents.trees])._asdict()
    for place in list(numeric_arrays(stored)):
        try:
            model = gputree.load(edited(name, place, with_an_extreme, tmp_path))
        except gputree.ModelFileError:
            continue
        n_loaded += 1
        assert len(model.predict(X)) == len(X)
        assert name in gputree.export_html(model)
        if hasattr(model, "partial_fit"):
            assert len(model.partial_fit(X[80:], y[80:]).predict(X)) == len(X)
    assert n_loaded
