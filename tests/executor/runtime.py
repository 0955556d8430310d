"""Loads the native runtime and compiled kernels."""

import ctypes
import functools
from ctypes import c_bool, c_char_p, c_double, c_int, c_size_t, c_uint, c_uint64, c_void_p

from .build import CompileError, build_kernels, build_runtime


class KernelFault(Exception):  # noqa: N818 (named after the hardware event)
    """A kernel or a copy did something that is undefined on a GPU."""


class Parameter(ctypes.Structure):
    _fields_ = (("n_bytes", c_int), ("is_float", c_int))


class Signature(ctypes.Structure):
    _fields_ = (
        ("body", c_void_p),
        ("parameters", ctypes.POINTER(Parameter)),
        ("n_parameters", c_int),
        ("max_threads", c_int),
    )


class Runtime:
    def __init__(self, sanitize: bool, portable_fibers: bool) -> None:
        if sanitize and not hasattr(ctypes.CDLL(None), "__asan_init"):
            raise RuntimeError(
                "sanitize=True needs Python started with "
                "LD_PRELOAD=$(g++ -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0"
            )
        self._sanitize = sanitize
        self._path = build_runtime(sanitize, portable_fibers)
        self._kernel_libraries: dict[str, ctypes.CDLL] = {}
        library = ctypes.PyDLL(str(self._path))  # keeps the GIL, which guards the runtime's state

        def bind(name, result, *parameters):
            return ctypes.PYFUNCTYPE(result, *parameters)((f"executor_{name}", library))

        self.allocate = bind("allocate", c_void_p, c_size_t)
        self.release = bind("release", None, c_void_p)
        self.holds = bind("holds", c_bool, c_void_p, c_size_t)
        shape = (c_uint, c_uint, c_size_t, c_size_t)
        self.launch = bind("launch", c_char_p, c_void_p, c_char_p, *shape, c_uint64, c_double)

    def signature(self, source: str, kernel: str) -> Signature:
        if source not in self._kernel_libraries:
            path = build_kernels(source, self._path, self._sanitize)
            self._kernel_libraries[source] = ctypes.CDLL(str(path))
        describe = getattr(self._kernel_libraries[source], f"describe_{kernel}", None)
        if describe is None:
            raise CompileError(f"the source has no kernel named {kernel}")
        describe.restype = Signature
        return describe()


load_runtime = functools.cache(Runtime)
