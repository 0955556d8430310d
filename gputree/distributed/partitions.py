"""Pairing the partitions of X with those of y and the weights."""

from typing import TYPE_CHECKING, Any

import dask
import dask.array as da
import numpy as np

from gputree.backends.switch import on_host
from gputree.type_names import DaskCollection

if TYPE_CHECKING:  # predicting needs only Dask itself
    from distributed import Client


class MisalignedError(ValueError):
    """Partitions that were paired have different numbers of rows."""


def require_table(X: DaskCollection) -> None:
    if not hasattr(X, "to_delayed") or getattr(X, "ndim", 0) != 2:
        raise TypeError(
            "X must be a two-dimensional Dask array or a Dask data frame, "
            f"not a {type(X).__name__} of shape {getattr(X, 'shape', 'unknown')}."
        )


def in_row_blocks(data: DaskCollection) -> DaskCollection:
    if isinstance(data, da.Array) and data.numblocks[1:] not in ((), (1,)):
        return data.rechunk({1: -1})
    return data


def paired(
    client: "Client", X: DaskCollection, others: dict[str, DaskCollection], by_counting: bool
) -> list[tuple[object, ...]]:
    """Return X's delayed partitions, each with the matching part of the other columns.

    `by_counting` counts the rows of each, which suits any partitioning but may read X twice.
    """
    X, columns, lengths = in_row_blocks(X), [], None
    blocks = blocks_of(X)
    for name, other in others.items():
        if other is None or np.isscalar(other):
            columns.append([other] * len(blocks))
            continue
        other = in_row_blocks(other)
        if by_counting or not dask.is_dask_collection(other) or not _may_match(X, other):
            lengths = lengths or _lengths(X)
            columns.append(_cut(client, other, name, lengths))
        else:
            columns.append(blocks_of(other))
    return list(zip(blocks, *columns, strict=True))


def blocks_of(data: DaskCollection) -> list[Any]:
    # Optimised apart, X and y would each read the files, and could end up partitioned differently.
    blocks = data.to_delayed(optimize_graph=False)
    return list(blocks.ravel()) if isinstance(data, da.Array) else blocks


def _known_lengths(data: DaskCollection) -> tuple[int, ...] | None:
    return data.chunks[0] if isinstance(data, da.Array) and not np.isnan(data.shape[0]) else None


def _may_match(X: DaskCollection, other: DaskCollection) -> bool:
    lengths = _known_lengths(X), _known_lengths(other)
    return X.npartitions == other.npartitions and (None in lengths or lengths[0] == lengths[1])


def _lengths(data: DaskCollection) -> tuple[int, ...]:
    return _known_lengths(data) or dask.compute(*map(dask.delayed(len), blocks_of(data)))


def _cut(client: "Client", data: DaskCollection, name: str, lengths: tuple[int, ...]) -> list[Any]:
    """Cut a column into parts of these lengths."""
    if not dask.is_dask_collection(data):
        data = np.asanyarray(on_host(data))
    elif _known_lengths(data) is None:
        data = _with_known_lengths(data)
    if data.shape[:1] != (sum(lengths),):
        raise ValueError(
            f"{name} must have one value for each of the {sum(lengths)} rows of X, "
            f"but its shape is {data.shape}."
        )
    if isinstance(data, da.Array):
        return blocks_of(data.rechunk({0: lengths}))
    return client.scatter(np.split(data, np.cumsum(lengths)[:-1]), hash=False)


def _with_known_lengths(data: DaskCollection) -> DaskCollection:
    """Unlike `to_dask_array`, this reads extension types as NumPy would."""
    blocks, meta = blocks_of(data), np.asarray(data._meta)
    arrays = [
        da.from_delayed(dask.delayed(np.asarray)(block), (length, *data.shape[1:]), meta=meta)
        for block, length in zip(blocks, _lengths(data), strict=True)
        if length
    ]
    return da.concatenate(arrays) if arrays else meta
