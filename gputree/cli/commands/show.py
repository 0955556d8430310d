"""`gputree show`: what a saved model predicts, from which columns, and how."""

from argparse import Namespace

from gputree.cli.algorithms import title_of
from gputree.cli.report import (
    NO_KIND,
    noun_for,
    print_contents,
    print_costs,
    print_kinds,
    print_model,
    print_role,
)
from gputree.cli.saved_model import feature_columns, is_blank, load_model, notes_of, pick_tree
from gputree.cli.wording import list_names
from gputree.export.describe import describe_size
from gputree.export.fitted import training_rows
from gputree.export.wording import count


def run(options: Namespace) -> None:
    whole = load_model(options.model)
    model = pick_tree(whole, options)
    if model is not whole:
        print_role(whole, options.tree)
    notes = notes_of(model)
    task = "classification" if hasattr(model, "classes_") else "regression"
    if "target" in notes:
        task += f" of {notes['target']!r}"
    if model.n_outputs_ > 1:
        task += f" of {model.n_outputs_} targets"
    elif hasattr(model, "classes_"):
        task += f" into {list_names(model.classes_.tolist())}"
    print(f"Task: {task}.")
    print(f"Algorithm: {title_of(model)}.")
    print_costs(model)
    print(f"Needs {count(model.n_features_in_, 'column')}:")
    columns = feature_columns(model).items()
    print_kinds({name: NO_KIND if is_blank(column) else column.kind for name, column in columns})
    print_model(model, options.show_depth)
    n_rows = count(training_rows(model), "row")
    summary = f"{noun_for(model).capitalize()}: {describe_size(model)}, fitted on {n_rows}."
    print(f"\n{summary}", *notes.get("trial", []), sep="\n")
    if n_updates := notes.get("n_updates"):
        print(f"It has had {count(n_updates, 'update')} since it was trained and scored.")
    print_contents(model, options.model)
