"""What forests and boosted models share: a collection of CART estimators."""

from abc import abstractmethod
from collections.abc import Iterator
from numbers import Integral
from operator import is_not
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval

from gputree.estimators.base import BackendCall, BaseModel, members_of
from gputree.estimators.cart import BaseDecisionTree
from gputree.schema import Schema
from gputree.schema.merging import merged, recoded
from gputree.training import parameters
from gputree.tree import Tree
from gputree.tree.forest import Forest
from gputree.type_names import FittedAttributes

# Kept apart from the models, so that predicting neither changes nor enlarges a pickle.
_forests: WeakKeyDictionary["BaseEnsemble", Forest] = WeakKeyDictionary()


def ensemble_constraints(tree: type[BaseDecisionTree]) -> dict[str, list[Any]]:
    unused = ("splitter", "cv", "pruning_risk")
    return {k: v for k, v in tree._parameter_constraints.items() if k not in unused} | {
        "n_estimators": [Interval(Integral, 1, None, closed="left")],
        "warm_start": ["boolean"],
        "ccp_alpha": parameters.CONSTRAINTS["min_impurity_decrease"],
    }


def finding_leaves(forest: Forest) -> BackendCall:
    return lambda backend, table, _: backend.forest_leaves(forest, table)


class BaseEnsemble(BaseModel):
    _tree_estimator: ClassVar[type[BaseDecisionTree]]
    _splitter: ClassVar = "best"
    _is_ensemble: ClassVar = True
    _fits_on_shards: ClassVar = True
    # The fitted attributes that each tree's estimator has too.
    _inherited: ClassVar[tuple[str, ...]] = (
        *("backend_", "n_features_in_", "feature_names_in_", "n_outputs_", "schema_"),
    )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)

    def _tree_parameters(self) -> dict[str, Any]:
        own = self.get_params(deep=False)
        shared = own.keys() & self._tree_estimator._parameter_constraints.keys()
        return {name: own[name] for name in shared - {"class_weight", "verbose"}} | {
            "splitter": self._splitter
        }

    def _as_estimators(
        self, trees: list[Tree], seeds: list[int], fitted: FittedAttributes
    ) -> list[BaseDecisionTree]:
        """Wrap each tree in an estimator that would grow it again, given the same rows."""
        shared = {name: fitted[name] for name in self._inherited if name in fitted}
        shared["max_features_"] = parameters.count_features(self.max_features, trees[0].n_features)
        shared["ccp_alpha_"] = float(self.ccp_alpha)
        shared |= vars(self._tree_estimator(**self._tree_parameters()))
        members = [object.__new__(self._tree_estimator) for _ in trees]
        costs = fitted.get("costs_")
        for member, tree, seed in zip(members, trees, seeds, strict=True):
            member.__dict__.update(shared, tree_=tree.with_costs(costs), random_state=seed)
        return members

    def _earlier_count(self) -> int:
        """How many entries of `estimators_` a warm start keeps."""
        n_kept = len(getattr(self, "estimators_", ())) if self.warm_start else 0
        if self.n_estimators < n_kept:
            raise ValueError(
                f"n_estimators={self.n_estimators} must be larger or equal to "
                f"len(estimators_)={n_kept} when warm_start==True"
            )
        return n_kept

    def _check_warm_start(self, schema: Schema, fitted: FittedAttributes) -> None:
        """Fail before the work, if the new table and targets do not suit the earlier trees."""
        merged(self.schema_, schema)
        before, now = (np.hstack(each.get("classes_", [0])) for each in (vars(self), fitted))
        if self.n_outputs_ != fitted["n_outputs_"] or not np.array_equal(before, now):
            raise ValueError("With warm_start, y must have the same outputs and classes.")

    def _after_earlier_trees(
        self, schema: Schema, trees: list[Tree], seeds: list[int], fitted: FittedAttributes
    ) -> list[BaseDecisionTree]:
        """Record the schema, and return all the estimators, those that a warm start keeps first."""
        earlier = members_of(self.__dict__) if self._earlier_count() else []
        if earlier:
            own, schema = schema, merged(self.schema_, schema)
            trees = [recoded(tree, own, schema) for tree in trees]
            trees[:0] = [recoded(each.tree_, self.schema_, schema) for each in earlier]
            seeds = [each.random_state for each in earlier] + seeds
        fitted["schema_"] = schema
        members = self._as_estimators(trees, seeds, fitted)
        for member, before in zip(members, earlier, strict=False):
            kept = set(before._get_param_names()) - {"costs"}  # new costs apply to every tree
            member.__dict__.update({name: getattr(before, name) for name in kept})
        return members

    def _forest(self) -> Forest:
        """The trees of `estimators_` packed for predicting; packed again if those are edited."""
        self._check_fitted()
        members, forest = members_of(self.__dict__), _forests.get(self)
        trees = [each.tree_ for each in members]
        if not trees:
            raise ValueError("estimators_ holds no trees.")
        if (
            forest is None
            or len(trees) != len(forest.trees)
            or any(map(is_not, trees, forest.trees))
        ):
            if any(each.schema_ != self.schema_ for each in members):
                raise ValueError(
                    "estimators_ holds trees that were fitted on other columns or categories."
                )
            forest = _forests[self] = self._packed(trees)
        return forest

    def _forget_packed(self) -> None:
        _forests.pop(self, None)

    @abstractmethod
    def _packed(self, trees: list[Tree]) -> Forest: ...

    def _trees(self) -> list[Tree]:
        """Copies, so that what an export derives from them does not stay with the model."""
        return [tree for tree, _ in self._forest().each_tree()]

    def _tree_estimators(self) -> list[BaseDecisionTree]:
        return members_of(self.__dict__)

    def _how_to_pick_a_tree(self) -> str:
        return f"`model.estimators_[i]` with i from 0 to {len(self) - 1}"
