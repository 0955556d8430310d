"""Saving neither loses a file's rows nor opens them to more readers."""

import os
import stat

import pytest

import gputree
from gputree import DecisionTreeClassifier, HoeffdingTreeClassifier, IncrementalTreeClassifier
from gputree.storage.model_file import is_resumable
from tests.storage.test_saving import X20, Y20

LEARNERS = pytest.mark.parametrize("kind", [IncrementalTreeClassifier, HoeffdingTreeClassifier])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


@LEARNERS
def test_a_resumable_file_stays_resumable(kind, path):
    kind().fit(X20, Y20).save(path, resumable=True)
    gputree.load(path).partial_fit(X20, Y20).save(path)
    assert gputree.load(path).partial_fit(X20, Y20).tree_.n_node_samples[0] == 60


@LEARNERS
def test_a_model_that_only_predicts_replaces_one_only_when_told_to(kind, path):
    model = kind().fit(X20, Y20)
    model.save(path, resumable=False)
    for predictor in (gputree.load(path), DecisionTreeClassifier().fit(X20, Y20)):
        model.save(path, resumable=True)
        before = path.read_bytes()
        with pytest.raises(FileExistsError, match=r"would be lost.*resumable=False"):
            predictor.save(path)
        with pytest.raises(ValueError, match="resumable"):
            predictor.save(path, resumable=True)
        assert path.read_bytes() == before
        predictor.save(path, resumable=False)
        assert not is_resumable(path)


@LEARNERS
@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
def test_a_resumable_file_is_private_until_its_owner_shares_it(kind, path):
    model = kind().fit(X20, Y20)
    model.save(path, resumable=False)
    path.chmod(0o644)
    for destination in (path, path.with_name("new")):
        model.save(destination, resumable=True)
        assert stat.S_IMODE(destination.stat().st_mode) == 0o600
    path.chmod(0o640)
    model.save(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
