"""Time `gputree.shap_values` and `shap.TreeExplainer` on the same trees, and compare their values.

shap reads the model through `to_sklearn`, so text is numbered and gaps are filled for both.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import gputree
from benchmarks import require
from benchmarks.record import describe_environment, usable_cores, write_json
from benchmarks.report import format_table
from benchmarks.tables.real_tables import REAL_TABLES, UNTUNED_TABLES
from benchmarks.timing import settled_seconds, timed

# The table, the estimator's family and parameters, and how many rows are explained.
CASES = {
    "tree": ("credit", "DecisionTree", {}, 4000),
    "shallow-tree": ("credit", "DecisionTree", {"max_depth": 4}, 4000),
    "forest": ("credit", "RandomForest", {}, 128),
    "forest-of-numbers": ("ames", "RandomForest", {}, 64),
    "forest-of-ten-classes": ("digits", "RandomForest", {}, 256),
    "boosting": ("credit", "GradientBoosting", {}, 4000),
    "deeper-boosting": ("ames", "GradientBoosting", {"max_depth": 6}, 2000),
}


@dataclass
class Comparison:
    case: str
    table: str
    rows: int
    seconds: float
    one_thread_seconds: float
    shap_seconds: float
    difference: float  # the largest, as a share of the largest value


def compare(case: str) -> Comparison:
    name, family, parameters, n_rows = CASES[case]
    table = (REAL_TABLES | UNTUNED_TABLES)[name]()
    numbers = table.X.apply(lambda x: x if x.dtype.kind in "iuf" else x.factorize()[0])
    X = numbers.fillna(-1).to_numpy(np.float32)
    kind = getattr(gputree, family + ("Classifier" if table.classes else "Regressor"))
    model, rows = kind(random_state=0, **parameters).fit(X, table.y), X[:n_rows]
    explainer = require("shap").TreeExplainer(gputree.to_sklearn(model, X))

    def measure(call):
        first, values = timed(call, None)
        return settled_seconds(call, first, None)[0], values

    gputree.shap_values(model, rows[:1])  # compiles and packs, as shap has done by now
    seconds, ours = measure(lambda: gputree.shap_values(model, rows).values)
    model.set_params(n_jobs=1)
    one_thread_seconds, _ = measure(lambda: gputree.shap_values(model, rows))
    shap_seconds, theirs = measure(lambda: explainer.shap_values(rows, check_additivity=False))
    difference = float(np.abs(ours - theirs).max() / np.abs(theirs).max())
    return Comparison(case, name, len(rows), seconds, one_thread_seconds, shap_seconds, difference)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reasons", description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    options = parser.parse_args(arguments)
    found = list(map(compare, options.cases))
    header = ("case", "table", "rows", "gputree", "on one thread", "shap", "ratio", "difference")
    rows = [
        (
            *(each.case, each.table, f"{each.rows:,}"),
            *(f"{s:.3g} s" for s in (each.seconds, each.one_thread_seconds, each.shap_seconds)),
            *(f"{each.shap_seconds / each.seconds:.1f}", f"{each.difference:.0e}"),
        )
        for each in found
    ]
    print(format_table([header, *rows]))
    if options.json:
        environment = describe_environment(usable_cores(), None)
        shap_version = require("shap").__version__
        write_json(options.json, {"environment": environment, "shap": shap_version, "cases": found})


if __name__ == "__main__":
    main()
