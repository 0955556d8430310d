"""Records: named numbers and arrays that compiled loops share through one pointer.

Numba would copy a tuple of many arrays at every call, and count a reference to each.
"""

import ctypes
import math
from typing import Annotated, Any, ClassVar, Self, get_args

import numpy as np
from numba import config, from_dtype
from numba.core import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)
from numpy.typing import NDArray

from gputree.backends.numba.runtime.spans import Span, mark_apart

# Loops are compiled anew for each value of such a field, and so never test it as they run.
Flag = Annotated[bool, "fixed"]
# Checked loops are for finding faults, not for speed, so one compilation serves every kind.
FIXES_FLAGS = not config.BOUNDSCHECK
Bytes = NDArray[np.uint8]
Shorts = NDArray[np.uint16]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Hashes = NDArray[np.uint64]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]

CACHE_LINE_BYTES = 64

_SCALARS = {
    int: (types.int64, ctypes.c_int64),
    float: (types.float64, ctypes.c_double),
    np.uint64: (types.uint64, ctypes.c_uint64),
    bool: (types.boolean, ctypes.c_bool),
    Flag: (types.boolean, ctypes.c_bool),
}


class Record:
    """A subclass declares its fields by annotations: numbers, flags, arrays and other records.

    A loop may give a field another field's array or record, which Python then does not see. Fields
    that are not given are 0 or empty. An array must be contiguous, and is seen flat.
    """

    _declared: ClassVar[dict[str, Any]]
    _dtypes: ClassVar[dict[str, np.dtype[Any]]]
    _scalars: ClassVar[set[str]]
    _flags: ClassVar[list[str]]
    _inner: ClassVar[list[str]]
    _layout: ClassVar[type[ctypes.Structure]]
    _fixes_flags = FIXES_FLAGS

    def __init_subclass__(cls) -> None:
        cls._declared, cls._dtypes, fields = cls.__annotations__, {}, []
        for name, declared in cls._declared.items():
            if declared not in _SCALARS and not _is_record(declared):
                cls._dtypes[name] = np.dtype(_scalar_type(declared))
            word = ctypes.c_int64 * (1 + (name in cls._dtypes))  # an address, and then a length
            fields.append((name, _SCALARS[declared][1] if declared in _SCALARS else word))
        cls._scalars = {name for name, declared in cls._declared.items() if declared in _SCALARS}
        cls._flags = [name for name, declared in cls._declared.items() if declared is Flag]
        cls._inner = [name for name, declared in cls._declared.items() if _is_record(declared)]
        cls._layout = type(cls.__name__, (ctypes.Structure,), {"_fields_": fields})

    def __init__(self, **fields: object) -> None:
        memory = self._layout()
        vars(self).update(_memory=memory, address=ctypes.addressof(memory))
        for name, value in fields.items():
            setattr(self, name, value)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._memory, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._scalars:
            setattr(self._memory, name, value)
            return
        if self.__dict__.get(name) is value:  # asking an array for its address takes microseconds
            return
        if isinstance(value, Record):
            getattr(self._memory, name)[0] = value.address
        elif value.dtype == self._dtypes[name] and value.flags.forc:
            getattr(self._memory, name)[:] = value.ctypes.data, value.size
        else:
            raise TypeError(f"{name} must be a contiguous array of {self._dtypes[name]}.")
        vars(self)[name] = value  # which keeps it alive

    def dtype_of(self, name: str) -> np.dtype[Any]:
        return self._dtypes[name]

    def array_names(self) -> list[str]:
        return list(self._dtypes)

    def with_fixed_flags(self) -> Self:
        """For a loop that has only one kind, and so gains nothing from serving all."""
        vars(self)["_fixes_flags"] = True
        return self

    def kind(self) -> tuple[object, ...]:
        """All that the loops for this record are compiled for."""
        flags = [getattr(self._memory, name) for name in self._flags if self._fixes_flags]
        inner = [getattr(self, name).kind() for name in self._inner]
        return type(self).__name__, *flags, *inner

    def numba_type(self) -> "RecordType":
        fields = dict[str, tuple[Any, int, Any]]()
        for name, declared in self._declared.items():
            if declared in _SCALARS:
                own = _SCALARS[declared][0]
            elif name in self._dtypes:
                own = Span(from_dtype(self._dtypes[name]))
            else:
                own = getattr(self, name).numba_type()
            fixed = getattr(self, name) if declared is Flag and self._fixes_flags else None
            fields[name] = own, getattr(self._layout, name).offset, fixed
        return RecordType(type(self).__name__, repr(self.kind()), fields)


def aligned_zeros(shape: tuple[int, ...], dtype: type[np.generic] = np.int64) -> np.ndarray:
    """Zeros that begin at a cache line."""
    size = math.prod(shape)
    room = np.zeros(size + CACHE_LINE_BYTES, dtype)
    return room[-room.ctypes.data % CACHE_LINE_BYTES // room.itemsize :][:size].reshape(shape)


def _is_record(declared: Any) -> bool:
    return isinstance(declared, type) and issubclass(declared, Record)


def _scalar_type(array_type: Any) -> type[np.generic]:
    last = get_args(array_type)[-1]
    return last if isinstance(last, type) and not get_args(last) else _scalar_type(last)


class RecordType(types.Type):
    def __init__(self, owner: str, kind: str, fields: dict[str, tuple[Any, int, Any]]) -> None:
        self.owner, self.fields = owner, fields  # each field's type, offset and fixed value
        super().__init__(f"Record{kind}")

    def fixed_value(self, name: str) -> bool | None:
        return self.fields[name][2]


register_model(RecordType)(models.OpaqueModel)


@unbox(RecordType)
def _unbox(record: RecordType, given: Any, call: Any) -> NativeValue:
    address = call.pyapi.object_getattr_string(given, "address")
    pointer = call.pyapi.long_as_voidptr(address)
    call.pyapi.decref(address)
    return NativeValue(pointer)


@infer_getattr
class _Fields(AttributeTemplate):
    key = RecordType

    def generic_resolve(self, record: RecordType, name: str) -> Any:
        return record.fields[name][0] if name in record.fields else None


def _field_address(context: Any, builder: Any, record: RecordType, pointer: Any, name: str) -> Any:
    own, offset, _ = record.fields[name]
    address = builder.gep(pointer, [context.get_constant(types.int64, offset)], inbounds=True)
    return builder.bitcast(address, context.get_data_type(own).as_pointer())


@lower_getattr_generic(RecordType)
def _get(context: Any, builder: Any, record: RecordType, pointer: Any, name: str) -> Any:
    own, _, fixed = record.fields[name]
    if fixed is not None:
        return context.get_constant(own, fixed)
    value = builder.load(_field_address(context, builder, record, pointer, name))
    mark_apart(value, f"{record.owner}.{name}")
    return context.data_model_manager[own].from_data(builder, value)


@lower_setattr_generic(RecordType)
def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    record, given = signature.args
    own = record.fields[name][0]
    value = context.cast(builder, arguments[1], given, own)
    stored = context.data_model_manager[own].as_data(builder, value)
    address = _field_address(context, builder, record, arguments[0], name)
    mark_apart(builder.store(stored, address), f"{record.owner}.{name}")
