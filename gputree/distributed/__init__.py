"""Growing and predicting on Dask. Importing this package alone does not import Dask."""

from typing import Any


def is_dask(data: Any) -> bool:
    return type(data).__module__.startswith(("dask.", "dask_"))


def refusal(owner: str) -> TypeError:
    return TypeError(
        f"X is a Dask collection, but {owner} cannot fit on shards; only decision trees and "
        "forests can. If the table fits in memory, pass X.compute()."
    )
