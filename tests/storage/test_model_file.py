"""Files that are not what `save` wrote."""

import json
import os
import pickle
import stat
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from gputree.estimators.saving import ModelFileError, load, save
from gputree.storage import archive
from gputree.storage.archive import DOCUMENT, read_archive, write_archive
from gputree.storage.model_file import read_model_file, write_model_file
from gputree.tree import CategoryRoutes
from tests import FIXTURES

SOUND = FIXTURES / "classifier-v1.gputree"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.gputree"


def write_edited(path, edit):
    members = read_archive(SOUND)
    document = json.loads(members[DOCUMENT])
    edit(document)
    write_archive(path, members | {DOCUMENT: json.dumps(document).encode()})


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", pickle.dumps([1] * 50), b"PK" * 50])
def test_other_files_are_refused(path, content):
    path.write_bytes(content)
    with pytest.raises(ModelFileError, match=r"model\.gputree is not a gputree model file"):
        load(path)


def test_any_cut_or_changed_byte_is_noticed(path):
    content = SOUND.read_bytes()
    for at in [*range(50, len(content), 37), len(content) - 1]:
        changed = content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]
        for damaged in (content[:at], changed):
            path.write_bytes(damaged)
            with pytest.raises(ModelFileError, match="cut short or altered"):
                load(path)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda d: d.update(version=2, extra={"$": "new"}), "version 2, from a newer gputree"),
        (lambda d: d.update(version="1"), "version"),
        (lambda d: d.pop("schema"), "lacks 'schema'"),
        (lambda d: d["trees"].clear(), "one tree"),
        (lambda d: d["trees"][0].update(kind="curved"), "'curved'.* upgrade"),
        (lambda d: d["trees"][0].update(low=[0.5]), "`low` has the wrong shape or type"),
        (lambda d: d["trees"][0]["low"].update(dtype="|O"), r"type '\|O'"),
        (lambda d: d["trees"][0]["low"].update(shape=[10**12]), "reshape"),
        (lambda d: d["trees"][0].update(high=d["trees"][0]["low"]), "lacks 'arrays/"),
        (lambda d: d["schema"]["names"].pop(), "names do not match"),
        (lambda d: d["schema"]["columns"][0]["levels"]["items"].reverse(), "out of order"),
        (lambda d: d["estimator"].update({"class": "export_text"}), "kind of estimator"),
        (lambda d: d["estimator"].update({"class": "DecisionTreeRegressor"}), "parameter"),
        (lambda d: d["estimator"]["parameters"].update(fit=1), "kind of parameter, 'fit'"),
        (lambda d: d["estimator"]["parameters"].update(n_jobs="all"), "n_jobs"),
        (lambda d: d["estimator"]["fitted"].update(classes_=[1]), "classes do not match"),
        (lambda d: d["estimator"]["fitted"].pop("backend_"), "backend_"),
    ],
)
def test_malformed_documents(path, edit, message):
    write_edited(path, edit)
    with pytest.raises(ModelFileError, match=message):
        load(path)


def with_root(name, value):
    def edit(tree):
        array = getattr(tree, name).copy()
        array[0] = value
        return replace(tree, **{name: array})

    return edit


def with_routes(keys, child):
    def edit(tree):
        routes = tree.categories
        return replace(tree, categories=CategoryRoutes(keys(routes.keys), child(routes.child)))

    return edit


def with_weights(change):
    return lambda t: replace(t, targets=replace(t.targets, by_class=change(t.targets.by_class)))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (with_root("n_children", 0), "form no tree"),
        (with_root("n_children", 3), "two children"),
        (lambda tree: replace(tree, n_children=tree.n_children[::-1]), "form no tree"),
        (with_root("feature", 100), "feature out of range"),
        (with_root("feature", -1), "feature out of range"),
        (with_root("missing_seen", 2), "child that does not exist"),
        (with_root("low", np.nan), "not a number"),
        (with_root("n_node_samples", 0), "no rows"),
        (lambda tree: replace(tree, low=tree.low + 99, high=tree.high + 99), "outside its column"),
        (lambda tree: replace(tree, high=tree.high[1:]), "`high` has the wrong shape"),
        (lambda tree: replace(tree, feature=tree.feature * 1.0), "`feature` has the wrong"),
        (lambda tree: replace(tree, categories=CategoryRoutes()), "categories have a threshold"),
        (with_routes(np.flip, np.copy), "keys are out of order"),
        (with_routes(lambda keys: keys + 1000, np.copy), "no level"),
        (with_routes(lambda keys: keys + (1000 << 32), np.copy), "no node"),
        (with_routes(np.copy, lambda child: child + 1), "child that does not exist"),
        (with_weights(lambda weights: weights[:, 1:]), "`by_class` has the wrong shape"),
        (with_weights(np.negative), "negative"),
        (with_weights(np.zeros_like), "not positive"),
    ],
)
def test_malformed_trees(path, edit, message):
    contents = read_model_file(SOUND)
    write_model_file(path, contents._replace(trees=[edit(contents.trees[0])]))
    with pytest.raises(ModelFileError, match=f"not a valid model: .*{message}"):
        load(path)


def test_the_unpacked_size_is_limited_and_saving_respects_it(path, monkeypatch):
    members = {DOCUMENT: b"{}", "zeros": bytes(10**7)}
    write_archive(path, members)
    monkeypatch.setattr(archive, "UNPACKED_ALLOWANCE", 0)
    with pytest.raises(ModelFileError, match="would unpack to 10,000,002 bytes"):
        load(path)
    write_archive(path, members)
    assert read_archive(path) == members


def test_the_file_is_an_ordinary_zip_archive():
    with zipfile.ZipFile(SOUND) as opened:
        assert json.loads(opened.read(DOCUMENT))["version"] == 1


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_an_existing_file_survives_a_failure(path, monkeypatch, failure):
    def fail(_):
        raise failure

    path.write_bytes(b"before")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        save(load(SOUND), path)
    assert path.read_bytes() == b"before"
    assert list(path.parent.iterdir()) == [path]


def test_errors_name_the_users_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent.model'"):
        save(load(SOUND), tmp_path / "absent" / "model")
    with pytest.raises(FileNotFoundError):
        load(tmp_path / "absent")


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions and links")
def test_permissions_and_links(path):
    ordinary, link = path.with_name("ordinary"), path.with_name("link")
    ordinary.touch()
    save(load(SOUND), path)
    assert path.stat().st_mode == ordinary.stat().st_mode
    path.chmod(0o600)
    link.symlink_to(path)
    save(load(SOUND), link)
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
