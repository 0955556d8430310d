"""The algorithms of `gputree train`, and their options. Imports nothing heavy."""

from argparse import Namespace
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gputree.cli.errors import CommandError
from gputree.cli.option_types import (
    at_least,
    feature_count,
    not_negative,
    probability_up_to,
    pruning,
)

CRITERION_TASKS = {
    "gini": "classification",
    "entropy": "classification",
    "log_loss": "classification",
    "squared_error": "regression",
    "absolute_error": "regression",
    "poisson": "regression",
}
LOSS_TASKS = {
    "log_loss": "classification",
    **dict.fromkeys(("squared_error", "absolute_error", "huber"), "regression"),
}
# The estimator's name for a `dest`, where two options that take a value set one parameter.
_PARAMETER_NAMES = {"rounds": "n_estimators"}


def _count(parameter: str, least: int, meaning: str) -> dict[str, Any]:
    return {"dest": parameter, "type": at_least(least), "metavar": "N", "help": meaning}


def _probability(parameter: str, most: float, meaning: str) -> dict[str, Any]:
    return {"dest": parameter, "type": probability_up_to(most), "metavar": "P", "help": meaning}


def _switch(parameter: str, value: bool, meaning: str) -> dict[str, Any]:
    return {"dest": parameter, "action": "store_const", "const": value, "help": meaning}


# Keywords for `add_argument`. `dest` names the estimator's parameter, and is None unless given.
OPTIONS: dict[str, dict[str, Any]] = {
    "--max-depth": _count("max_depth", 1, "deepest level (default: no limit)"),
    "--min-samples-leaf": _count("min_samples_leaf", 1, "fewest rows in a leaf"),
    "--min-samples-split": _count("min_samples_split", 2, "fewest rows in a node that may split"),
    "--criterion": {
        "dest": "criterion",
        "choices": list(CRITERION_TASKS),
        "help": "default: gini for classification (entropy for hoeffding), else squared_error",
    },
    "--category-penalty": {
        "dest": "category_penalty",
        "type": not_negative,
        "metavar": "FACTOR",
        "help": "charge on a split by many categories; 0 for none (default: 1)",
    },
    "--prune": {
        "dest": "ccp_alpha",
        "type": pruning,
        "metavar": "{1se,cv,none,ALPHA}",
        "help": "cv takes the tree with the least cross-validated error, 1se the smallest within "
        "one standard error of it (default: 1se; incremental takes only none or ALPHA)",
    },
    "--folds": _count("cv", 2, "of the cross-validation (default: 10)"),
    "--bins": _count("n_bins", 2, "intervals that a continuous column is cut into"),
    "--max-levels": _count("max_levels", 0, "most whole numbers to take as codes (default: 256)"),
    "--confidence": _probability("confidence", 0.5, "lower prunes more (default: 0.25)"),
    "--unpruned": _switch("pruning", False, "do not prune"),
    "--no-category-effects": _switch("category_effects", False, "only split on categories"),
    "--chase-outliers": _switch("discount_outliers", False, "credit fitting a far-out target"),
    "--no-subtree-raising": _switch("subtree_raising", False, "prune only by making leaves"),
    "--alpha-split": _probability("alpha_split", 1, "largest p that splits (default: 0.05)"),
    "--alpha-merge": _probability("alpha_merge", 1, "categories merge above it (default: 0.05)"),
    "--no-bonferroni": _switch("bonferroni", False, "do not adjust p for the ways to merge"),
    "--kass": _switch("bonferroni", True, "adjust p only as Kass did, which splits more noise"),
    "--exhaustive": _switch("exhaustive", True, "merge down to two groups, and keep the best step"),
    "--max-terms": _count("max_terms", 1, "most columns in a test's sum (default: 6)"),
    "--trees": _count("n_estimators", 1, "trees in the forest (default: 100)"),
    "--rounds": _count("rounds", 1, "of boosting (default: chosen by early stopping)"),
    "--learning-rate": _probability("learning_rate", 1, "factor of each tree (default: 0.08)")
    | {"metavar": "RATE"},
    "--max-leaves": _count("max_leaf_nodes", 2, "most leaves in a tree (default: 31)"),
    "--subsample": _probability("subsample", 1, "of the rows that a round draws (default: 1)")
    | {"metavar": "SHARE"},
    "--loss": {
        "dest": "loss",
        "choices": list(LOSS_TASKS),
        "help": "default: log_loss for classification, else squared_error",
    },
    "--max-features": {
        "dest": "max_features",
        "type": feature_count,
        "metavar": "{sqrt,log2,all,N,SHARE}",
        "help": "columns that each node draws (default: half in boosting; in a forest, sqrt for "
        "classification, else all)",
    },
    "--grace-period": _count("grace_period", 1, "rows before a leaf is judged (default: 200)"),
    "--delta": _probability("delta", 0.5, "chance of a wrong split (default: 1e-7)"),
    "--tie-threshold": _probability("tie_threshold", 1, "higher ends ties sooner (default: 0.05)"),
    "--max-memory": _count("max_memory_mb", 1, "MiB that the model may take (default: 100)"),
    "--max-categories": _count("max_categories", 1, "kept for each column (default: 1000)"),
}


@dataclass(frozen=True)
class Algorithm:
    title: str
    estimators: Mapping[str, str]  # by task: the name of a class in `gputree`
    options: tuple[str, ...]
    # Where the command's differ from the estimator's.
    defaults: Mapping[str, Any] = field(default_factory=dict)


_SIZE_LIMITS = ("--max-depth", "--min-samples-leaf", "--min-samples-split")
_CART_OPTIONS = (*_SIZE_LIMITS, "--category-penalty")
_FOREST_OPTIONS = (*_CART_OPTIONS, "--criterion", "--trees", "--max-features")
ALGORITHMS = {
    "cart": Algorithm(
        "CART",
        {"classification": "DecisionTreeClassifier", "regression": "DecisionTreeRegressor"},
        (*_CART_OPTIONS, "--criterion", "--prune", "--folds"),
        {"ccp_alpha": "1se"},
    ),
    "id3": Algorithm(
        "ID3", {"classification": "ID3Classifier"}, ("--max-depth", "--bins", "--max-levels")
    ),
    "c45": Algorithm(
        "C4.5",
        {"classification": "C45Classifier"},
        ("--max-depth", "--min-samples-leaf", "--confidence", "--unpruned", "--no-subtree-raising"),
    ),
    "chaid": Algorithm(
        "CHAID",
        {"classification": "CHAIDClassifier", "regression": "CHAIDRegressor"},
        (
            *_SIZE_LIMITS,
            "--bins",
            "--alpha-split",
            "--alpha-merge",
            "--no-bonferroni",
            "--kass",
            "--exhaustive",
        ),
    ),
    "oblique": Algorithm(
        "Oblique tree",
        {"classification": "ObliqueTreeClassifier", "regression": "ObliqueTreeRegressor"},
        (*_CART_OPTIONS, "--max-terms", "--prune", "--folds"),
        {"ccp_alpha": "1se"},
    ),
    "linear": Algorithm(
        "Model tree",
        {"regression": "LinearTreeRegressor"},
        (
            "--max-depth",
            "--min-samples-leaf",
            "--unpruned",
            "--category-penalty",
            "--no-category-effects",
            "--chase-outliers",
        ),
    ),
    "forest": Algorithm(
        "Random forest",
        {"classification": "RandomForestClassifier", "regression": "RandomForestRegressor"},
        _FOREST_OPTIONS,
    ),
    "extra-trees": Algorithm(
        "Extra trees",
        {"classification": "ExtraTreesClassifier", "regression": "ExtraTreesRegressor"},
        _FOREST_OPTIONS,
    ),
    "boosting": Algorithm(
        "Gradient boosting",
        {"classification": "GradientBoostingClassifier", "regression": "GradientBoostingRegressor"},
        (
            *_CART_OPTIONS,
            *("--rounds", "--learning-rate", "--max-leaves", "--subsample", "--loss"),
            "--max-features",
        ),
        {"max_leaf_nodes": 31, "max_depth": None, "learning_rate": 0.08, "max_features": 0.5},
    ),
    "incremental": Algorithm(
        "Incremental tree",
        {"classification": "IncrementalTreeClassifier", "regression": "IncrementalTreeRegressor"},
        (*_CART_OPTIONS, "--criterion", "--prune"),
    ),
    "hoeffding": Algorithm(
        "Hoeffding tree",
        {"classification": "HoeffdingTreeClassifier"},
        (
            *("--max-depth", "--criterion", "--grace-period", "--delta", "--tie-threshold"),
            *("--max-memory", "--max-categories"),
        ),
    ),
}


def algorithms_with(option: str) -> list[str]:
    return [name for name, algorithm in ALGORITHMS.items() if option in algorithm.options]


def parameter_of(option: str) -> str:
    return _PARAMETER_NAMES.get(dest := OPTIONS[option]["dest"], dest)


def title_of(model: object) -> str:
    name = type(model).__name__
    return next((a.title for a in ALGORITHMS.values() if name in a.estimators.values()), name)


def chosen_parameters(options: Namespace) -> dict[str, Any]:
    """The estimator's parameters that the command line sets."""
    algorithm = ALGORITHMS[options.algorithm]
    parameters = dict(algorithm.defaults)
    for option, declared in OPTIONS.items():
        value = getattr(options, declared["dest"])
        # Two flags may set one parameter.
        if value is None or declared.get("const", value) != value:
            continue
        if option not in algorithm.options:
            raise CommandError(
                f"{option} is for --algorithm {' or '.join(algorithms_with(option))}; "
                f"{options.algorithm} takes {', '.join(algorithm.options)}"
            )
        parameters[parameter_of(option)] = value
    if options.scheduler and options.loss in ("absolute_error", "huber"):
        raise CommandError(
            f"--loss {options.loss} needs all of a leaf's rows in one place, so it cannot train "
            "with --scheduler"
        )
    if options.id is not None and options.algorithm != "incremental":
        raise CommandError("--id is for --algorithm incremental; --ignore leaves a column out")
    if options.algorithm == "incremental" and isinstance(parameters.get("ccp_alpha"), str):
        raise CommandError(
            "an incremental tree is pruned at a fixed alpha, which holds for every update; pass "
            "--prune ALPHA (--algorithm cart reports the one that cross-validation chooses)"
        )
    return parameters


def check_target(name: str, target: str, task: str) -> None:
    """Refuse a target that the algorithm cannot learn, and say how to override the inferred task.

    The task may have been inferred wrongly, as when numbers stand for classes.
    """
    advice = f", or --task classification if the numbers in {target!r} are classes"
    if task == "classification":
        advice = f", or --task regression if {target!r} holds amounts"
    check_task(name, task, advice)


def check_task(name: str, task: str, advice: str = "") -> None:
    if task not in ALGORITHMS[name].estimators:
        able = " or ".join(each for each in ALGORITHMS if task in ALGORITHMS[each].estimators)
        raise CommandError(
            f"{ALGORITHMS[name].title} cannot do {task}; use --algorithm {able}{advice}"
        )
