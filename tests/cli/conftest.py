from dataclasses import dataclass

import pytest

from gputree.cli.main import run


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def report(self):
        assert (self.status, self.err) == (0, "")
        return self.out

    @property
    def error(self):
        assert self.status != 0
        assert self.err.startswith("gputree: error: ")
        assert self.err.count("\n") == 1
        return self.err


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs a command line in this process."""
    monkeypatch.delenv("GPUTREE_BACKEND", raising=False)

    def run_command(*arguments):
        try:
            status = run([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run_command


@pytest.fixture
def write(tmp_path):
    def write_file(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def train(cli, write, model):
    """Trains on the given CSV content, whose target is y."""
    return lambda content, *options: cli(
        "train", write(content), "--target", "y", "-o", model, *options
    )


@pytest.fixture
def predict(cli, write, model):
    return lambda content, *options: cli("predict", model, write(content, "new.csv"), *options)


@pytest.fixture
def model(tmp_path):
    """Where `train` saves and `predict` loads."""
    return tmp_path / "tree.model"


@pytest.fixture
def iris(pytestconfig):
    return pytestconfig.rootpath / "examples" / "iris.csv"
