"""The commands and their options. Imports nothing heavy."""

import argparse
import difflib
import re
from pathlib import Path
from typing import Any, NoReturn

import gputree
from gputree.cli.algorithms import ALGORITHMS, OPTIONS, algorithms_with
from gputree.cli.option_types import at_least, named_cost, quantiles
from gputree.missing_words import MISSING_WORDS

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

    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        print(end="", flush=True)  # raises if the help met a closed pipe, which argparse hides
        super().exit(status, message)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Refuse unknown arguments here, where the command's options are known, to suggest one."""
        options, unknown = super().parse_known_args(args, namespace)
        if unknown:
            known = re.findall(r"(?m)^ +(--[\w-]+)", self.format_help())
            close = difflib.get_close_matches(unknown[0], known, n=1, cutoff=0.75)
            hint = f"; did you mean {close[0]}?" if close else ""
            self.error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
        return options, unknown


def build_parser() -> argparse.ArgumentParser:
    """Each command is carried out by `run` in the module of `commands/` that has its name."""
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
        "fit a model to a table, score it on held-out rows and save it",
    )
    _add_table_options(train, f"replaces {' '.join(MISSING_WORDS)}")
    _add_column_options(train)
    _add_tree_options(train)
    _add_compute_options(train).add_argument(
        "--scheduler",
        metavar="{ADDRESS,local}",
        help="train on a Dask cluster; FILE is then a folder of Parquet files or a quoted pattern",
    )
    train.add_argument("-o", "--output", type=Path, metavar="MODEL", help="where to save it")
    _add_show_depth(train)

    update = add_command(
        "update",
        "MODEL FILE [options]",
        "add a table's rows to an incremental or Hoeffding tree, or correct or remove them",
    )
    _add_model(update)
    _add_table_options(update, "adds to those of training")
    _add_update_options(update)
    _add_compute_options(update)

    predict = add_command("predict", "MODEL FILE [options]", "write a prediction for each row")
    _add_model(predict)
    _add_table_options(predict, "adds to those of training")
    predict.add_argument(
        "-o", "--output", type=Path, metavar="CSV", help="default: standard output"
    )
    predict.add_argument("--keep", help="columns to copy, such as an id", **_COLUMN_LIST)
    predict.add_argument("--probabilities", action="store_true", help="add a column for each class")
    predict.add_argument(
        "--quantiles",
        type=quantiles,
        default=[],
        metavar="Q,Q",
        help="add a column for each of a forest's quantiles, such as 0.05,0.95",
    )
    predict.add_argument(
        "--explain", action="store_true", help="add each row's path, or an ensemble's top reasons"
    )
    predict.add_argument(
        "--max-reasons",
        type=at_least(1),
        metavar="N",
        help="explain an ensemble by this many columns (default: 3)",
    )

    evaluate = add_command("evaluate", "MODEL FILE [options]", "score a saved model on a table")
    _add_model(evaluate)
    _add_table_options(evaluate, "adds to those of training")
    evaluate.add_argument(
        "--target", metavar="COLUMN", help="the column of true values (default: as in training)"
    )

    show = add_command("show", "MODEL [options]", "print a saved model and the columns it needs")
    _add_model(show)
    _add_member(show)
    _add_show_depth(show)

    export = add_command(
        "export", "MODEL -o FILE [options]", "write a saved tree as a page, picture, SQL or rules"
    )
    _add_model(export)
    _add_member(export)
    _add_export_options(export)
    _add_report_options(export)
    _add_reading_options(export, "adds to those of training")

    compile_ahead = add_command(
        "compile", "[options]", "compile the CPU's loops now, rather than at their first use"
    )
    compile_ahead.add_argument(
        "--also",
        nargs="+",
        action="extend",
        default=[],
        choices=["entropy", "weights", "outputs", "sparse"],
        help="for entropy and Poisson, sample or class weights, several outputs, or sparse X too",
    )

    add_command("info", "", "show versions and devices, and check that a GPU agrees with NumPy")
    return parser


def _add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a saved model")


def _add_member(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tree",
        type=at_least(0),
        metavar="N",
        help="take this tree of a forest or boosted model, counted from 0",
    )


def _add_table_options(parser: argparse.ArgumentParser, missing_effect: str) -> None:
    parser.add_argument(
        "file",
        type=Path,
        metavar="FILE",
        help="CSV or TSV with a header (also gzipped), Parquet or xlsx; - is standard input",
    )
    _add_reading_options(parser, missing_effect)


def _add_reading_options(parser: argparse.ArgumentParser, missing_effect: str) -> None:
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
    group.add_argument(
        "--earliest-year",
        type=at_least(1000),
        metavar="YEAR",
        help="the first of the hundred years that a two-digit year can mean",
    )


def _add_column_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("columns (types are otherwise inferred)")
    group.add_argument("--target", required=True, metavar="COLUMN", help="the column to predict")
    group.add_argument("--ignore", help="leave these out", **_COLUMN_LIST)
    group.add_argument(
        "--id",
        metavar="COLUMN",
        help="names each row, so that 'update' can correct or remove it (for incremental)",
    )
    _add_kinds(group)


def _add_update_options(parser: argparse.ArgumentParser) -> None:
    change = parser.add_mutually_exclusive_group()
    change.add_argument(
        "--correct", action="store_true", help="replace the rows that have the table's ids"
    )
    change.add_argument(
        "--remove", action="store_true", help="forget the rows that have the table's ids"
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="NEW_MODEL", help="default: replace MODEL"
    )
    group = parser.add_argument_group("columns (default: as in training)")
    group.add_argument("--target", metavar="COLUMN", help="the column of true values")
    group.add_argument("--id", metavar="COLUMN", help="the column that names each row")
    _add_kinds(group)


def _add_kinds(group: argparse._ActionsContainer) -> None:
    group.add_argument("--as-category", help="read these as categories", **_COLUMN_LIST)
    group.add_argument("--as-number", help="read these as numbers", **_COLUMN_LIST)
    group.add_argument("--as-date", help="read these as dates", **_COLUMN_LIST)


def _add_tree_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("tree")
    group.add_argument(
        "--algorithm", choices=list(ALGORITHMS), default="cart", help="default: %(default)s"
    )
    group.add_argument(
        "--task",
        choices=["classification", "regression"],
        help="default: inferred from the target",
    )
    group.add_argument(
        "--seed",
        type=at_least(0),
        default=0,
        metavar="N",
        help="picks the held-out rows, the folds and an ensemble's draws (default: 0)",
    )
    group.add_argument(
        "--costs",
        nargs="+",
        action="extend",
        type=named_cost,
        metavar="TRUE[:PREDICTED]=COST",
        help="predict the class of least expected cost; bad=5 makes a mistake on a row of class "
        "bad cost 5 (default: 1)",
    )
    groups = {tuple(ALGORITHMS): group}
    for option, declared in OPTIONS.items():
        if (names := tuple(algorithms_with(option))) not in groups:
            groups[names] = parser.add_argument_group(f"for {', '.join(names)}")
        groups[names].add_argument(option, **declared)


def _add_export_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="FILE",
        help="ends in .html (a page), .svg or .png (a picture), .dot (Graphviz), .sql (an "
        "expression), .onnx, .csv (a rule for each leaf) or .model (a model that only predicts, "
        "and holds no rows)",
    )
    parser.add_argument(
        "--dialect", choices=["sqlite", "duckdb", "postgres"], help="of SQL (default: sqlite)"
    )
    value = parser.add_mutually_exclusive_group()
    value.add_argument(
        "--probability-of", metavar="CLASS", help="make the SQL give this class's probability"
    )
    value.add_argument(
        "--leaf", action="store_const", const=True, help="make the SQL give the leaf's number"
    )
    parser.add_argument(
        "--max-depth", type=at_least(0), metavar="N", help="levels of a picture or of DOT"
    )
    parser.add_argument(
        "--exact-thresholds",
        action="store_const",
        const=True,
        help=argparse.SUPPRESS,  # rules now always have every digit, but scripts still pass this
    )


def _add_report_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("segments and pictures")
    view = group.add_mutually_exclusive_group()
    view.add_argument(
        "--nodes", action="store_const", const=True, help="write every node's counts to the .csv"
    )
    view.add_argument(
        "--gains",
        nargs="?",
        const="gain",
        choices=["gain", "index", "response"],
        help="draw this cumulative measure in place of the tree (default: gain)",
    )
    view.add_argument(
        "--fit",
        nargs="*",
        metavar="COLUMN",
        help="draw the predictions over one or two columns of --data in place of the tree "
        "(default: the two most important)",
    )
    group.add_argument("--target-class", metavar="CLASS", help="the class whose gains to give")
    group.add_argument(
        "--data",
        dest="file",
        type=Path,
        metavar="FILE",
        help="a table to count in place of the training rows, or to chart at each test",
    )
    group.add_argument(
        "--target", metavar="COLUMN", help="its column of true values (default: as in training)"
    )
    group.add_argument(
        "--row", type=at_least(1), metavar="N", help="mark the path of its Nth row, counted from 1"
    )


def _add_show_depth(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--show-depth",
        type=at_least(0),
        metavar="N",
        help="levels of the tree to print; 0 prints none "
        f"(default: all of a tree with up to {MAX_LEAVES_SHOWN_WHOLE} leaves, else {SHOWN_DEPTH})",
    )


def _add_compute_options(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("hardware")
    group.add_argument(
        "--backend",
        choices=["auto", "cuda", "numba", "numpy"],
        default="auto",
        help="default: auto, the GPU if one works and the table is large, else compiled loops "
        "if they repay the wait",
    )
    group.add_argument(
        "--jobs", type=at_least(1), metavar="N", help="CPU threads (default: one for each core)"
    )
    return group
