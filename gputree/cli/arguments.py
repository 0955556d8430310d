"""The commands and their options. Imports nothing heavy."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import gputree

CRITERION_TASKS = {
    "gini": "classification",
    "entropy": "classification",
    "log_loss": "classification",
    "squared_error": "regression",
}
MISSING_WORDS = ("NA", "N/A", "#N/A", "NaN", "null", "?")
SHOWN_DEPTH = 4
MAX_LEAVES_SHOWN_WHOLE = 32


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"gputree: error: {message} (see '{self.prog} --help')\n")


def build_parser() -> argparse.ArgumentParser:
    """Each command is named after the module of this package whose `run` carries it out."""
    parser = _Parser(prog="gputree", description="Exact decision trees on NVIDIA GPUs or the CPU.")
    parser.add_argument("--version", action="version", version=f"gputree {gputree.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, title="commands")

    train = commands.add_parser(
        "train",
        help="fit a tree to a table; print it and its held-out score",
        description="Fit a tree to four fifths of a table, print it and score it on the rest.",
        usage="%(prog)s FILE --target COLUMN [options]",
    )
    _add_table_options(train)
    _add_tree_options(train)
    _add_output_options(train)
    _add_compute_options(train)

    commands.add_parser(
        "info",
        help="show versions, devices and the backend in use",
        description="Show versions, devices and the backend that 'auto' takes. "
        "With a GPU, also check that it builds the same trees as NumPy.",
    )
    return parser


def _add_table_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("table")
    group.add_argument(
        "file", type=Path, metavar="FILE", help="CSV or TSV with a header (also .gz), or Parquet"
    )
    group.add_argument("--target", required=True, metavar="COLUMN", help="the column to predict")
    group.add_argument(
        "--ignore",
        nargs="+",
        action="extend",
        default=[],
        metavar="COLUMN",
        help="columns to leave out",
    )
    group.add_argument(
        "--missing",
        nargs="*",
        default=MISSING_WORDS,
        metavar="WORD",
        help=f"what marks a missing value, as an empty cell does "
        f"(default: {' '.join(MISSING_WORDS)})",
    )
    group.add_argument("--decimal-comma", action="store_true", help="read 1,5 as one and a half")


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
    group.add_argument("--max-depth", type=_at_least(1), metavar="N", help="default: no limit")
    group.add_argument(
        "--min-samples-leaf",
        type=_at_least(1),
        default=1,
        metavar="N",
        help="fewest rows in a leaf (default: %(default)s)",
    )
    group.add_argument(
        "--min-samples-split",
        type=_at_least(2),
        default=2,
        metavar="N",
        help="fewest rows in a node that may split (default: %(default)s)",
    )
    group.add_argument(
        "--seed",
        type=_at_least(0),
        default=0,
        metavar="N",
        help="picks the held-out rows (default: %(default)s)",
    )


def _add_output_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument_group("output").add_argument(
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
