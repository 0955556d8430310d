"""The built wheel is complete and works away from the checkout."""

import os
import subprocess
import sys
import zipfile
from importlib.metadata import Distribution
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from gputree.cli.main import main

ROOT = Path(__file__).resolve().parent.parent


def build_wheel(folder, kind):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=[kind])
    return zipfile.ZipFile(wheel)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed").resolve()
    with build_wheel(tmp_path_factory.mktemp("wheel"), "standard") as wheel:
        wheel.extractall(folder)
    return folder


def run_python(installed, *arguments):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=installed.parent,
        env=os.environ | {"PYTHONPATH": str(installed)},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout


def kernel_sources(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.cu*")}


def test_wheel_holds_every_kernel(installed):
    expected = kernel_sources(ROOT / "kernels")
    assert expected
    assert kernel_sources(installed / "gputree" / "kernels") == expected


def test_wheel_installs_one_package_and_its_command(installed):
    [metadata_folder] = installed.glob("*.dist-info")
    assert set(installed.iterdir()) == {installed / "gputree", metadata_folder}
    assert Distribution.at(metadata_folder).entry_points["gputree"].load() is main


def test_installed_package_finds_its_own_kernels(installed):
    script = "from gputree.backends.cuda.source import KERNEL_DIR; print(KERNEL_DIR)"
    assert Path(run_python(installed, "-c", script).strip()) == installed / "gputree" / "kernels"


def test_installed_command_trains(installed):
    table = ROOT / "examples" / "iris.csv"
    report = run_python(installed, "-m", "gputree", "train", table, "--target", "species")
    assert "On the 30 held-out rows: accuracy" in report


def test_example_script(installed):
    report = run_python(installed, ROOT / "examples" / "iris.py")
    assert "petal_" in report
    assert float(report.rsplit("Held-out accuracy:")[1]) > 0.85


def test_editable_install_copies_nothing_that_could_go_stale(tmp_path):
    with build_wheel(tmp_path, "editable") as wheel:
        [path_file] = [name for name in wheel.namelist() if ".dist-info/" not in name]
        assert Path(wheel.read(path_file).decode().strip()) == ROOT
