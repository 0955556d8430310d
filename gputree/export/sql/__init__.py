"""A tree as one SQL expression. docs/shipping.md says how the table must hold its columns."""

from collections.abc import Sequence
from numbers import Integral

from gputree.export.fitted import FittedModel, column_names, fitted_trees, is_ensemble
from gputree.export.sql.cases import case_expression
from gputree.export.sql.dialects import DIALECTS
from gputree.export.sql.linear import model_tree_expression
from gputree.export.sql.predicates import Predicates
from gputree.export.sql.predictions import Predictions
from gputree.export.sql.shared_missing import weighted_vote


def export_sql(
    model: FittedModel,
    dialect: str = "sqlite",
    *,
    output: int | None = None,
    feature_names: Sequence[str] | None = None,
) -> str:
    """Return an expression over the table's columns that equals `predict` on every row.

    `dialect` is "sqlite", "duckdb" or "postgres". A model with several outputs needs the position
    of one as `output`. `feature_names` are the table's names, if they are not the model's.
    """
    tree = fitted_trees(model)[0]
    if is_ensemble(model):
        raise ValueError(
            f"A {model._noun} cannot be exported as SQL: its trees make an expression too large "
            "for a database to plan. Use export_onnx, or export one tree, "
            f"{model._how_to_pick_a_tree()}."
        )
    if dialect not in DIALECTS:
        raise ValueError(f"dialect must be one of {list(DIALECTS)}; it is {dialect!r}.")
    if output is None and model.n_outputs_ == 1:
        output = 0
    if not (isinstance(output, Integral) and 0 <= output < model.n_outputs_):
        raise ValueError(
            f"An SQL expression has one value, so output must be a number from 0 to "
            f"{model.n_outputs_ - 1}; it is {output!r}."
        )
    names = column_names(model.schema_, feature_names)
    database = DIALECTS[dialect].for_tree_of(tree.node_count)
    predicates = Predicates(database, model.schema_.columns, names)
    if tree.models:
        return model_tree_expression(tree, tree.models, predicates)
    predictions = Predictions(predicates, model, int(output))
    one_path = case_expression(tree, predicates, predictions.at)
    if not tree.shares_missing or tree.node_count == 1:
        return one_path
    return f"COALESCE(\n{one_path},\n{weighted_vote(tree, predicates, predictions)}\n)"
