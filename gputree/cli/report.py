"""The parts of a report that several commands print."""

from collections.abc import Mapping
from pathlib import Path
from typing import cast

import gputree
from gputree.cli.algorithms import ALGORITHMS
from gputree.cli.arguments import MAX_LEAVES_SHOWN_WHOLE, SHOWN_DEPTH
from gputree.cli.reading.column import Spelling
from gputree.cli.reading.dataset import Dataset
from gputree.cli.reading.dates import short_years_notes
from gputree.cli.saved_model import can_update, holds_rows, notes_of
from gputree.cli.wording import list_names
from gputree.estimators.base import BaseModel
from gputree.export.describe import cost_lines, importance_lines
from gputree.export.fitted import is_boosted, is_ensemble
from gputree.export.wording import count

NO_KIND = "no values yet"


def print_dataset(
    dataset: Dataset, n_rows: int, n_classes: int | None, spelling: Spelling, algorithm: str
) -> None:
    target = dataset.target
    print(
        f"Data: {count(n_rows, 'row')}, {count(len(dataset.kinds), 'feature')} "
        "(--as-category, --as-number and --as-date override their types)."
    )
    print_kinds({**dataset.kinds, **dict.fromkeys(dataset.blank, NO_KIND)})
    for name, order in sorted(spelling.date_orders_seen.items()):
        print(f"Read the dates of {name!r} in the order {order}.")
    for note in [*short_years_notes(spelling.short_years_seen), *dataset.notes]:
        print(note)
    task = f"Task: {target.task} of {target.name!r}"
    if n_classes:
        task += f", {count(n_classes, 'class', 'classes')}"
    if target.inferred_from:
        task += f" (inferred from {target.inferred_from}; --task overrides)"
    print(f"{task}.")
    print(f"Algorithm: {ALGORITHMS[algorithm].title}.")


def print_costs(model: BaseModel) -> None:
    if lines := list(cost_lines(model)):
        print("Predicts the class of least expected cost:", *lines, sep="\n  ")


def print_contents(model: BaseModel, path: Path) -> None:
    """Say what training data a model file holds, which matters to anyone who shares it."""
    if not can_update(model):
        return
    if not holds_rows(model):
        print(f"{path} holds no rows, but some single values, which 'gputree update' needs.")
    else:
        print(f"{path} holds every row, for 'gputree update': guard it as you would the data.")
        if name := notes_of(model).get("id"):
            print(f"Its rows are known by {name!r}, which is not a feature.")
        elif "id" in notes_of(model):
            print("Rows can only be added; to correct or remove them, train with --id COLUMN.")
    print("'gputree export MODEL -o NAME.model' writes the tree alone.")


def print_kinds(kinds: Mapping[str, str]) -> None:
    for kind in dict.fromkeys(kinds.values()):
        print(f"  {kind}: {list_names([name for name in kinds if kinds[name] == kind])}")


def noun_for(model: BaseModel) -> str:
    return model._noun


def print_model(model: BaseModel, shown_depth: int | None) -> None:
    if not is_ensemble(model):
        _print_tree(model, shown_depth)
        return
    print("\nImportances:", *importance_lines(model), sep="\n  ")
    if shown_depth:
        print("\nThe first tree:")
        print_role(cast(BaseModel, model), 0)
        _print_tree(cast(BaseModel, model._tree_estimators()[0]), shown_depth)


def print_role(model: BaseModel, number: int) -> None:
    """Say what a boosted model does with one of its trees, whose values are not predictions."""
    if not is_boosted(model):
        return
    n_columns, total = model.estimators_.shape[1], "the prediction"
    round_number, column = divmod(number, n_columns)
    if hasattr(model, "classes_"):
        # Two classes have a single score, which is the second's.
        total = f"the score of {model.classes_.tolist()[column if n_columns > 1 else 1]!r}"
    print(
        f"Round {round_number + 1:,} adds this tree's value times {model.learning_rate_:g} "
        f"to {total}."
    )


def _print_tree(model: BaseModel, shown_depth: int | None) -> None:
    if shown_depth == 0:
        return
    if shown_depth is None and model.get_n_leaves() > MAX_LEAVES_SHOWN_WHOLE:
        shown_depth = SHOWN_DEPTH
    print(f"\n{gputree.export_text(model, max_depth=shown_depth).rstrip()}")
    if shown_depth is not None and shown_depth < (depth := model.get_depth()):
        print(f"({shown_depth} of {depth} levels shown; --show-depth {depth} prints them all)")
