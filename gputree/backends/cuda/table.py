"""A table on the device, and the Shape by which kernels read it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gputree.arrays import DeviceArray
from gputree.backends.cuda.runtime import Runtime
from gputree.cells import HostTable, UnusableValueError
from gputree.tree import CategoryRoutes

NO_FEATURE = 0xFFFFFFFF


def is_sparse(table: HostTable | DeviceArray) -> bool:
    return not isinstance(table, np.ndarray | DeviceArray)


def host_bytes(array: HostTable | DeviceArray | None) -> int:
    """The device memory that uploading this will take; none if it is there already."""
    if array is None or isinstance(array, DeviceArray):
        return 0
    if isinstance(array, np.ndarray):
        return array.nbytes
    return array.data.nbytes + 4 * array.nnz + 8 * array.shape[0]


@dataclass(frozen=True)
class DeviceTable:
    cells: DeviceArray
    shape: np.ndarray
    referenced: dict[str, DeviceArray]  # keeps alive what `shape` holds the addresses of

    @property
    def n_rows(self) -> int:
        return int(self.shape["n_rows"][0])


def upload_table(
    runtime: Runtime,
    table: HostTable | DeviceArray,
    referenced: dict[str, np.ndarray],
    **fields: int,
) -> DeviceTable:
    """`referenced` has the arrays that Shape points to, by field. `fields` are its numbers."""
    n_rows, n_features = table.shape
    if not isinstance(table, np.ndarray | DeviceArray):
        structure = {
            "row_starts": table.indptr.astype(np.int64),
            "columns": table.indices.astype(np.int32, copy=False),
        }
        cells, referenced = runtime.upload(table.data), referenced | structure
    else:
        cells = runtime.upload(table)
        fields["row_stride"], fields["feature_stride"] = cells.strides or (n_features, 1)
    uploaded = {name: runtime.upload(array) for name, array in referenced.items()}
    fields |= {name: array.address for name, array in uploaded.items()}
    shape = runtime.struct("Shape", n_rows=n_rows, n_features=n_features, **fields)
    return DeviceTable(cells, shape, uploaded)


class DeviceRoutes(NamedTuple):
    """`CategoryRoutes`, as the kernels take them."""

    keys: DeviceArray | None = None
    children: DeviceArray | None = None
    n_routes: int = 0


def upload_categories(runtime: Runtime, routes: CategoryRoutes) -> DeviceRoutes:
    if not len(routes.keys):
        return DeviceRoutes()
    children = routes.child.astype(np.int32, copy=False)
    return DeviceRoutes(runtime.upload(routes.keys), runtime.upload(children), len(routes.keys))


def upload_terms(
    runtime: Runtime, feature: np.ndarray, coefficient: np.ndarray
) -> tuple[DeviceArray, int]:
    """Returns the Terms, and how many each sum has: the length of the last axis."""
    terms = runtime.struct(
        "Term", feature.size, feature=feature.ravel(), coefficient=coefficient.ravel()
    )
    return runtime.upload(terms), feature.shape[-1]


def refuse_unusable(runtime: Runtime, first_unusable: DeviceArray, table: DeviceTable) -> None:
    feature = int(runtime.download(first_unusable)[0])
    if feature != NO_FEATURE:
        raise UnusableValueError(feature, table.cells.dtype)
