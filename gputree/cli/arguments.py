"""The commands and their options. Imports nothing heavy."""

import argparse
import difflib
import math
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import gputree

CRITERION_TASKS = {
    "gini": "classification",
    "entropy": "classification",
    "log_loss": "classification",
    "squared_error": "regression",
    "absolute_error": "regression",
    "poisson": "regression",
}
MISSING_WORDS = ("NA", "N/A", "#N/A", "NaN", "null", "?")
STANDARD_STREAM = Path("-")
SHOWN_DEPTH = 4
MAX_LEAVES_SHOWN_WHOLE = 32

_COLUMN_LIST: dict[str, Any] = {
    "nargs": "+",
    "action": "extend",
    "default": [],
    "metavar": "COLUMN",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"gputree: error: {message} (see '{self.prog} --help')\n")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Refuses what is left over here, where the command's own options are known."""
        options, unknown = super().parse_known_args(args, namespace)
        if unknown:
            known = re.findall(r"(?m)^ +(--[\w-]+)", self.format_help())
            close = difflib.get_close_matches(unknown[0], known, n=1, cutoff=0.75)
            hint = f"; did you mean {close[0]}?" if close else ""
            self.error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
        return options, unknown


def build_parser() -> argparse.ArgumentParser:
    """Each command is named after the module of this package whose `run` carries it out."""
    parser = _Parser(prog="gputree", description="Exact decision trees on NVIDIA GPUs or the CPU.")
    parser.add_argument("--version", action="version", version=f"gputree {gputree.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, title="commands")

    def add_command(name: str, operands: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            usage=f"%(prog)s {operands}",
        )

    train = add_command(
        "train",
        "FILE --target COLUMN -o MODEL [options]",
        "fit a pruned tree to a table, score it on held-out rows and save it",
    )
    _add_table_options(train, f"replaces {' '.join(MISSING_WORDS)}")
    _add_column_options(train)
    _add_tree_options(train)
    _add_compute_options(train)
    train.add_argument("-o", "--output", type=Path, metavar="MODEL", help="where to save the tree")
    _add_show_depth(train)

    predict = add_command("predict", "MODEL FILE [options]", "write a prediction for each row")
    _add_model(predict)
    _add_table_options(predict, "adds to those of training")
    predict.add_argument(
        "-o", "--output", type=Path, metavar="CSV", help="default: standard output"
    )
    predict.add_argument("--keep", help="columns to copy, such as an id", **_COLUMN_LIST)
    predict.add_argument("--probabilities", action="store_true", help="add a column for each class")

    evaluate = add_command("evaluate", "MODEL FILE [options]", "score a saved tree on a table")
    _add_model(evaluate)
    _add_table_options(evaluate, "adds to those of training")
    evaluate.add_argument(
        "--target", metavar="COLUMN", help="the column of true values (default: as in training)"
    )

    show = add_command("show", "MODEL [options]", "print a saved tree and the columns it needs")
    _add_model(show)
    _add_show_depth(show)

    add_command("info", "", "show versions and devices, and check that a GPU agrees with NumPy")
    return parser


def _add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a saved tree")


def _add_table_options(parser: argparse.ArgumentParser, missing_effect: str) -> None:
    parser.add_argument(
        "file",
        type=Path,
        metavar="FILE",
        help="CSV or TSV with a header (also gzipped), Parquet or xlsx; - is standard input",
    )
    group = parser.add_argument_group("reading")
    group.add_argument("--sheet", metavar="NAME", help="of a workbook (default: the first)")
    group.add_argument(
        "--missing",
        nargs="*",
        metavar="WORD",
        help=f"what marks a missing value, as an empty cell does ({missing_effect})",
    )
    group.add_argument(
        "--decimal-comma", action=argparse.BooleanOptionalAction, help="read 1,5 as one and a half"
    )
    group.add_argument(
        "--date-order", choices=["dmy", "mdy", "ymd"], help="for dates such as 01/02/2024"
    )


def _add_column_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("columns (types are otherwise inferred)")
    group.add_argument("--target", required=True, metavar="COLUMN", help="the column to predict")
    group.add_argument("--ignore", help="leave these out", **_COLUMN_LIST)
    group.add_argument("--as-category", help="read these as categories", **_COLUMN_LIST)
    group.add_argument("--as-number", help="read these as numbers", **_COLUMN_LIST)
    group.add_argument("--as-date", help="read these as dates", **_COLUMN_LIST)


def _add_tree_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("tree")
    group.add_argument(
        "--task",
        choices=["classification", "regression"],
        help="default: inferred from the target",
    )
    group.add_argument(
        "--criterion",
        choices=list(CRITERION_TASKS),
        help="default: gini for classification, squared_error for regression",
    )
    group.add_argument(
        "--prune",
        type=_pruning,
        default="1se",
        metavar="{1se,cv,none,ALPHA}",
        help="cv takes the tree with the least cross-validated error, 1se the smallest within "
        "one standard error of it (default: %(default)s)",
    )
    group.add_argument("--max-depth", type=_at_least(1), metavar="N", help="default: no limit")
    for option, least, default, meaning in (
        ("--min-samples-leaf", 1, 1, "fewest rows in a leaf"),
        ("--min-samples-split", 2, 2, "fewest rows in a node that may split"),
        ("--folds", 2, 10, "of the cross-validation"),
        ("--seed", 0, 0, "picks the held-out rows and the folds"),
    ):
        group.add_argument(
            option,
            type=_at_least(least),
            default=default,
            metavar="N",
            help=f"{meaning} (default: {default})",
        )


def _add_show_depth(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--show-depth",
        type=_at_least(0),
        metavar="N",
        help="levels of the tree to print; 0 prints none "
        f"(default: all of a tree with up to {MAX_LEAVES_SHOWN_WHOLE} leaves, else {SHOWN_DEPTH})",
    )


def _add_compute_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("hardware")
    group.add_argument(
        "--backend",
        choices=["auto", "cuda", "numpy"],
        default="auto",
        help="default: auto, the GPU when one works and the table is large",
    )
    group.add_argument(
        "--jobs", type=_at_least(1), metavar="N", help="CPU threads (default: one for each core)"
    )


def _at_least(minimum: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < minimum:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of {minimum} or more")
        return int(text)

    return parse


def _pruning(text: str) -> str | float:
    """The estimator's `ccp_alpha`."""
    if text in ("1se", "cv"):
        return text
    with suppress(ValueError):
        if 0 <= (alpha := 0.0 if text == "none" else float(text)) < math.inf:
            return alpha
    raise argparse.ArgumentTypeError(f"{text!r} is not 1se, cv, none or a number of 0 or more")
