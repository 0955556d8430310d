"""What -o writes is no more readable than its inputs, and replaces no model's rows."""

import os
import stat

import pytest

from gputree.storage.atomic import Readers

pytestmark = pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
TABLE = "a,y\n1,p\n2,p\n3,q\n4,q\n"


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("algorithm", ["cart", "incremental", "hoeffding"])
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644])
def test_no_output_is_more_readable_than_the_table(cli, write, model, algorithm, mode):
    table = write(TABLE)
    table.chmod(mode)
    for command, output in [
        (["train", table, "--target=y", "--algorithm", algorithm], model),
        (["export", model], model.with_suffix(".sql")),
        (["predict", model, table], model.with_suffix(".csv")),
    ]:
        assert cli(*command, "-o", output).status == 0
        assert mode_of(output) & ~mode & 0o044 == 0
        output.chmod(0o644)
        assert cli(*command, "-o", output).status == 0
        assert mode_of(output) == mode


@pytest.mark.parametrize("algorithm", ["incremental", "hoeffding"])
def test_an_update_with_private_rows_makes_the_model_private(cli, train, write, model, algorithm):
    assert train(TABLE, "--algorithm", algorithm).report
    model.chmod(0o644)
    (more := write(TABLE, "more.csv")).chmod(0o600)
    assert cli("update", model, more).report
    assert mode_of(model) == 0o600


def test_another_group_is_not_let_in():
    assert 0o664 & Readers(0o640, group=1).mask(group=1) == 0o660
    assert 0o664 & Readers(0o640, group=1).mask(group=2) == 0o600
    assert 0o664 & Readers(0o444, group=1).mask(group=2) == 0o664


@pytest.mark.parametrize("algorithm", ["incremental", "hoeffding"])
def test_only_another_that_can_be_updated_replaces_such_a_model(
    cli, train, write, model, algorithm
):
    other, table = model.with_name("other"), write(TABLE)
    assert cli("train", table, "--target=y", "-o", other).report
    assert train(TABLE, "--algorithm", algorithm).report
    before = model.read_bytes()
    for command in (["train", table, "--target=y"], ["export", other], ["predict", other, table]):
        assert "can be updated, which would be lost" in cli(*command, "-o", model).error
    assert model.read_bytes() == before
