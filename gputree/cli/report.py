"""The parts of a report that `train` and `show` both print."""

from collections.abc import Mapping
from typing import Any

import gputree
from gputree.cli.arguments import MAX_LEAVES_SHOWN_WHOLE, SHOWN_DEPTH
from gputree.cli.wording import list_names
from gputree.export.describe import importance_lines
from gputree.export.fitted import is_forest


def print_kinds(kinds: Mapping[str, str]) -> None:
    for kind in dict.fromkeys(kinds.values()):
        print(f"  {kind}: {list_names([name for name in kinds if kinds[name] == kind])}")


def noun_for(model: Any) -> str:
    return "forest" if is_forest(model) else "tree"


def print_model(model: Any, shown_depth: int | None) -> None:
    if not is_forest(model):
        _print_tree(model, shown_depth)
        return
    print("\nImportances:", *importance_lines(model), sep="\n  ")
    if shown_depth:
        print("\nThe first tree:")
        _print_tree(model[0], shown_depth)


def _print_tree(model: Any, shown_depth: int | None) -> None:
    if shown_depth == 0:
        return
    if shown_depth is None and model.get_n_leaves() > MAX_LEAVES_SHOWN_WHOLE:
        shown_depth = SHOWN_DEPTH
    print(f"\n{gputree.export_text(model, max_depth=shown_depth).rstrip()}")
    if shown_depth is not None and shown_depth < (depth := model.get_depth()):
        print(f"({shown_depth} of {depth} levels shown; --show-depth {depth} prints them all)")
