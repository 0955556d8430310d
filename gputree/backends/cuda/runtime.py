"""Typed memory and checked launches on a `Device`.

CuPy checks neither the number nor the types of a kernel's arguments, so every launch is held
against the kernel's own declaration here.
"""

import math
import operator
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from gputree.arrays import DeviceArray
from gputree.backends.cuda.device import Device, Launcher
from gputree.backends.cuda.source import Parameter, Variant, signatures

UPLOAD_BYTES = 32 << 20  # the most that is made contiguous on the host at once
_NULL = np.uint64(0)

# A pointer (None is null), a struct in an array of one element, or a number.
type Argument = DeviceArray | np.ndarray | float | None

_Kernel = tuple[Launcher, int, list[Callable[[Any], Any]]]
_compiled: WeakKeyDictionary[Device, dict[Variant, tuple[Variant, dict[str, _Kernel]]]]
_compiled = WeakKeyDictionary()


def blocks_for(items: int, per_block: int) -> int:
    return -(-items // per_block)


class Runtime:
    """A device, and the kernels compiled on it for one variant."""

    def __init__(self, device: Device, variant: Variant) -> None:
        self.device = device
        known = _compiled.setdefault(device, {})
        self.variant, self._kernels = known.setdefault(variant, (variant, {}))
        self.types = self.variant.types

    def empty(self, kind: str | np.dtype[Any], *shape: int) -> DeviceArray:
        dtype = self.types[kind] if isinstance(kind, str) else kind
        address, owner = self.device.allocate(max(math.prod(shape), 1) * dtype.itemsize)
        return DeviceArray(address, shape, dtype, owner)

    def filled(self, byte: int, kind: str, *shape: int) -> DeviceArray:
        array = self.empty(kind, *shape)
        self.device.fill(array.address, byte, math.prod(shape) * array.dtype.itemsize)
        return array

    def struct(self, kind: str, length: int = 1, **fields: ArrayLike) -> np.ndarray:
        """A host array of one of the kernels' structs; fields not given are zero."""
        array = np.zeros(length, self.types[kind])
        for name, values in fields.items():
            array[name] = values
        return array

    def upload(self, host: np.ndarray | DeviceArray) -> DeviceArray:
        if isinstance(host, DeviceArray):
            return host
        array = self.empty(host.dtype, *host.shape)
        if host.flags.c_contiguous:
            self.device.copy_in(array.address, host)
        elif host.ndim == 2 and host.flags.f_contiguous:
            self.device.copy_in(array.address, host.T)
            return DeviceArray(array.address, host.shape, host.dtype, array.owner, (1, len(host)))
        else:
            row_bytes = host.nbytes // len(host)
            step = max(UPLOAD_BYTES // row_bytes, 1)
            for row in range(0, len(host), step):
                piece = np.ascontiguousarray(host[row : row + step])
                self.device.copy_in(array.address + row * row_bytes, piece)
        return array

    def download(self, array: DeviceArray, out: np.ndarray | None = None) -> np.ndarray:
        """Copy a C-contiguous array to the host. With `out`, copy only enough to fill that."""
        host = np.empty(array.shape, array.dtype) if out is None else out
        if host.size:  # even an empty copy would wait for the device
            self.device.copy_out(host, array.address)
        return host

    def launch(
        self, name: str, blocks: int, *arguments: Argument, threads: int = 0, shared: int = 0
    ) -> None:
        """Run `blocks` blocks, by default of as many threads as the kernel allows."""
        launcher, max_threads, converters = self._kernels.get(name) or self._compile(name)
        if len(arguments) != len(converters):
            raise TypeError(
                f"Kernel {name} takes {len(converters)} arguments, not {len(arguments)}."
            )
        converted = tuple(map(operator.call, converters, arguments))
        if blocks:  # CuPy would run one block instead of none
            launcher(blocks, threads or max_threads, shared, converted)

    def launch_threads(self, name: str, n_threads: int, *arguments: Argument) -> None:
        """Run enough blocks for at least this many threads."""
        self.launch(name, blocks_for(n_threads, signatures()[name].max_threads), *arguments)

    def launch_warps(self, name: str, n_warps: int, *arguments: Argument) -> None:
        self.launch_threads(name, 32 * n_warps, *arguments)

    def _compile(self, name: str) -> _Kernel:
        file, max_threads, parameters = signatures()[name]
        launcher = self.device.compile(self.variant.source(file), name)
        converters = [_converter(name, each, self.types[each.type]) for each in parameters]
        self._kernels[name] = (launcher, max_threads, converters)
        return self._kernels[name]


def _converter(kernel: str, parameter: Parameter, dtype: np.dtype[Any]) -> Callable[[Any], Any]:
    def refuse(value: Any) -> TypeError:
        wanted = parameter.type + "*" * parameter.is_pointer
        return TypeError(f"Kernel {kernel} takes {parameter.name} as {wanted}, not {value!r}.")

    plain_bytes = np.dtype(f"V{dtype.itemsize}")

    def fits(value: Any) -> bool:
        return value.dtype is dtype or value.dtype == dtype

    def pointer(value: Any) -> Any:
        if value is None:
            return _NULL
        if type(value) is not DeviceArray or not fits(value):
            raise refuse(value)
        return np.uint64(value.address)

    def struct(value: Any) -> Any:
        if type(value) is not np.ndarray or value.size != 1 or not fits(value):
            raise refuse(value)
        return value.view(plain_bytes)  # CuPy would describe every field at every launch

    def number(value: Any) -> Any:
        if not isinstance(value, float if dtype.kind == "f" else int):
            raise refuse(value)
        return dtype.type(value)  # raises OverflowError rather than wrap round

    return pointer if parameter.is_pointer else struct if dtype.names else number
