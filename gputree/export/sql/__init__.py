"""A model as one SQL expression. docs/shipping.md says how the table must hold its columns."""

from collections.abc import Sequence
from numbers import Integral

from sklearn.base import is_classifier

from gputree.export.fitted import (
    FittedModel,
    class_position,
    column_names,
    fitted_trees,
    is_ensemble,
)
from gputree.export.sql.cases import case_expression
from gputree.export.sql.dialects import DIALECTS
from gputree.export.sql.ensembles import ensemble_expression
from gputree.export.sql.linear import model_tree_expression
from gputree.export.sql.predicates import Predicates
from gputree.export.sql.predictions import Predictions
from gputree.export.sql.shared_missing import weighted_vote


def export_sql(
    model: FittedModel,
    dialect: str = "sqlite",
    *,
    probability_of: object = None,
    leaf: bool = False,
    output: int | None = None,
    feature_names: Sequence[str] | None = None,
) -> str:
    """Return an expression over the table's columns that equals `predict` on every row.

    `dialect` is "sqlite", "duckdb" or "postgres". Given a class as `probability_of`, the
    expression equals that class's column of `predict_proba`; with `leaf`, it equals a tree's
    `apply`. A model with several outputs needs the position of one as `output`. `feature_names`
    are the table's names, if they are not the model's.
    """
    trees = fitted_trees(model)
    if dialect not in DIALECTS:
        raise ValueError(f"dialect must be one of {list(DIALECTS)}; it is {dialect!r}.")
    _check_leaf(model, leaf, probability_of)
    if output is None and (model.n_outputs_ == 1 or leaf):
        output = 0
    if not (isinstance(output, Integral) and 0 <= output < model.n_outputs_):
        raise ValueError(
            f"An SQL expression has one value, so output must be a number from 0 to "
            f"{model.n_outputs_ - 1}; it is {output!r}."
        )
    output, chosen_class = int(output), None
    if probability_of is not None:
        if not is_classifier(model):
            raise ValueError(
                f"probability_of needs a classifier, but a {type(model).__name__} predicts numbers."
            )
        chosen_class = class_position(model, probability_of, "probability_of", output)

    names = column_names(model.schema_, feature_names)
    database = DIALECTS[dialect].for_tree_of(sum(tree.node_count for tree in trees))
    predicates = Predicates(database, model.schema_.columns, names)
    if is_ensemble(model):
        return ensemble_expression(model, predicates, output, chosen_class)
    [tree] = trees
    if leaf:
        return case_expression(tree, predicates, at_node=str, if_shared=str)
    if tree.models:
        return model_tree_expression(tree, tree.models, predicates)
    predictions = Predictions(predicates, model, output, chosen_class)
    one_path = case_expression(tree, predicates, predictions.at)
    if not tree.shares_missing or tree.node_count == 1:
        return one_path
    return f"COALESCE(\n{one_path},\n{weighted_vote(tree, predicates, predictions)}\n)"


def _check_leaf(model: FittedModel, leaf: object, probability_of: object) -> None:
    if leaf not in (False, True):
        raise ValueError(f"leaf must be True or False; it is {leaf!r}.")
    if leaf and probability_of is not None:
        raise ValueError(
            "An SQL expression has one value, so give probability_of or leaf, not both."
        )
    if leaf and is_ensemble(model):
        raise ValueError(
            f"An SQL expression has one value, but a row has a leaf in each tree of a "
            f"{model._noun}. Pass one of its trees, as {model._how_to_pick_a_tree()}."
        )
