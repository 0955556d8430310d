"""Names for what users pass and get back. What X may be is `schema.TableLike`."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike


class Splitter(Protocol):
    """One of scikit-learn's cross-validators, such as `KFold`."""

    def split(self, X: Any, y: Any, /) -> Iterable[tuple[ArrayLike, ArrayLike]]: ...


# A value for each row, as `y`, `sample_weight` or `ids`: a list, series, frame or array, which may
# be on a GPU or on Dask. None where the argument is left out.
type ColumnLike = ArrayLike | None
type RandomStateLike = int | np.random.RandomState | None
# A number of folds, a splitter, or each fold's training rows and held-out rows.
type FoldsLike = int | Splitter | Iterable[tuple[ArrayLike, ArrayLike]] | None
# "balanced", "balanced_subsample", a weight for each label, or one such dict for each output.
type ClassWeightLike = str | dict[Any, float] | list[dict[Any, float]] | None
# A matrix of true class by predicted class, or a mapping by their labels: see training/costs.py.
type CostsLike = ArrayLike | Mapping[Any, Any] | None
# "from_dtype", the names or positions of the columns, or a mask of them.
type CategoricalFeatures = str | ArrayLike | None

# An answer for each row of X, in X's kind of array: NumPy's, a GPU library's, or Dask's.
type Predictions = Any
# A Dask array, data frame or series. Dask is optional, and the three share no typed base.
type DaskCollection = Any
# Checked cells, and checked targets or weights, wherever a fit holds them: in NumPy arrays, in
# `DeviceArray`s, or on Dask's workers. Only the code that put them there knows which.
type HeldTable = Any
type HeldColumn = Any
# The attributes that a fit has made so far, such as "tree_". They are copied to the estimator only
# once the fit has succeeded.
type FittedAttributes = dict[str, Any]
