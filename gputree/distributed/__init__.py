"""Growing and predicting on Dask. Importing this package alone does not import Dask."""


class WorkerLostError(RuntimeError):
    """A worker stopped, or could not be reached, in the middle of a fit."""

    def __str__(self) -> str:
        return (
            f"The fit was stopped, as {self.args[0]}. The model is unchanged. A worker that ran "
            "out of memory says so in its log; use more workers then. Otherwise fit again."
        )


def is_dask(data: object) -> bool:
    return type(data).__module__.startswith(("dask.", "dask_"))


def refusal(owner: str) -> TypeError:
    return TypeError(
        f"X is a Dask collection, but {owner} cannot fit on shards; only decision trees, "
        "forests and boosting can. If the table fits in memory, pass X.compute()."
    )
