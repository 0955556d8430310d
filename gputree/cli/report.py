"""The parts of a report that `train` and `show` both print."""

from collections.abc import Mapping
from typing import Any

import gputree
from gputree.cli.arguments import MAX_LEAVES_SHOWN_WHOLE, SHOWN_DEPTH
from gputree.cli.saved_model import feature_columns
from gputree.cli.wording import list_names


def print_kinds(kinds: Mapping[str, str]) -> None:
    for kind in dict.fromkeys(kinds.values()):
        print(f"  {kind}: {list_names([name for name in kinds if kinds[name] == kind])}")


def print_tree(model: Any, shown_depth: int | None) -> None:
    if shown_depth == 0:
        return
    if shown_depth is None and model.get_n_leaves() > MAX_LEAVES_SHOWN_WHOLE:
        shown_depth = SHOWN_DEPTH
    names = list(feature_columns(model))
    print(f"\n{gputree.export_text(model, feature_names=names, max_depth=shown_depth).rstrip()}")
    if shown_depth is not None and shown_depth < (depth := model.get_depth()):
        print(f"({shown_depth} of {depth} levels shown; --show-depth {depth} prints them all)")
