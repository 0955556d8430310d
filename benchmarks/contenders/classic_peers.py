"""Other programs' C4.5 and CHAID."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from benchmarks import UnavailableError, require
from benchmarks.contenders.base import Contender, SelfTimed
from benchmarks.results import Measurement
from benchmarks.tables.synthetic import Table
from benchmarks.timing import timed

DEBIAN_WEKA_JAR = "/usr/share/java/weka.jar"
NO_DEPTH_LIMIT = 10**6


def weka_command(tree: str) -> list[str]:
    jar, java = os.environ.get("WEKA_JAR", DEBIAN_WEKA_JAR), shutil.which("java")
    if java is None or not Path(jar).is_file():
        raise UnavailableError("Weka is not installed; it needs java, and its jar in WEKA_JAR")
    options = ["-XX:MaxRAMPercentage=50", "-Xss64m", "-Duser.language=en", "-cp", jar]
    return [java, *options, f"weka.classifiers.trees.{tree}"]


class WekaJ48(SelfTimed):
    """The time that Weka reports for building, which leaves out reading the file."""

    def measure(self, table: Table, folder: Path) -> Measurement:
        command = weka_command("J48")
        for flag, X, y in (("-t", table.X, table.y), ("-T", table.X_test, table.y_test)):
            path = folder / f"{len(command)}.arff"
            _write_arff(path, X, y, table.classes)
            command += [flag, str(path)]
        finished = subprocess.run(command, capture_output=True, text=True)

        def last(label: str) -> float:
            if not (found := re.findall(rf"{label}\s*:?\s*([\d.]+)", finished.stdout)):
                raise RuntimeError(finished.stderr.strip() or f"Weka printed no {label!r}")
            return float(found[-1])

        return Measurement(
            last("Time taken to build model"),
            fit_runs=1,
            held_out_score=last("Correctly Classified Instances") / len(table.y_test),
            leaves=int(last("Number of Leaves")),
        )


def _write_arff(path: Path, X: np.ndarray, y: np.ndarray, classes: Any) -> None:
    header = ["@relation table", *(f"@attribute x{at} numeric" for at in range(X.shape[1]))]
    header += [f"@attribute y {{{','.join(map(str, range(classes)))}}}", "@data"]
    np.savetxt(path, np.c_[X, y], "%.9g", ",", header="\n".join(header), comments="")


class C50py(Contender):
    warm_up_rows = 200

    def fit(self, X: Any, y: Any, classes: int | None) -> Any:
        return require("c50py").C5Classifier(max_depth=self.setup.max_depth).fit(X, y)


class Chefboost(SelfTimed):
    """It cuts a column once on a path, so its trees are small. Its scoring is left out."""

    def measure(self, table: Table, folder: Path) -> Measurement:
        chefboost, pd = require("chefboost.Chefboost"), require("pandas")
        settings = {"algorithm": "C4.5", "max_depth": self.setup.max_depth or NO_DEPTH_LIMIT}
        # It writes its tree as a module in the current folder, and then imports that.
        with (
            chdir(folder),
            mock.patch.object(sys, "path", [str(folder), *sys.path]),
            mock.patch.object(chefboost, "evaluate"),
            pd.option_context("future.infer_string", False),  # it knows text by the type `object`
        ):
            frame = pd.DataFrame(table.X.astype(float)).add_prefix("x")
            frame["Decision"] = table.y.astype(str).astype(object)
            seconds, _ = timed(lambda: chefboost.fit(frame, settings, silent=True), None)
        for name in ("outputs", "outputs.rules"):
            sys.modules.pop(name, None)
        return Measurement(seconds, 1)


class PypiChaid(SelfTimed):
    """It takes no continuous columns, so it is given their deciles, which are not timed."""

    def measure(self, table: Table, folder: Path) -> Measurement:
        chaid, parameters = require("CHAID"), self.setup.parameters
        deciles = np.column_stack([_deciles(column) for column in table.X.T])

        def fit() -> Any:
            tree = chaid.Tree.from_numpy(
                deciles,
                table.y,
                max_depth=self.setup.max_depth or NO_DEPTH_LIMIT,
                min_parent_node_size=parameters["min_samples_split"],
                min_child_node_size=parameters["min_samples_leaf"],
                variable_types=["ordinal"] * deciles.shape[1],
            )
            tree.build_tree()
            return tree

        seconds, tree = timed(fit, None)
        return Measurement(seconds, 1, leaves=sum(node.is_terminal for node in tree))


def _deciles(column: np.ndarray) -> np.ndarray:
    edges = np.quantile(column, np.arange(1, 10) / 10, method="inverted_cdf")
    return np.unique(edges).searchsorted(column)
