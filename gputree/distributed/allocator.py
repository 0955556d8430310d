"""Letting a worker reuse the memory of NumPy's temporary arrays for the length of a fit.

Dask starts workers with MALLOC_TRIM_THRESHOLD_ set. That also stops glibc from raising its
other threshold, so each array over 128 KiB is mapped afresh, at more cost than the work on it.
"""

import ctypes
import os
import platform
from collections.abc import Callable

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
DEFAULT_MMAP_BYTES = 128 << 10
REUSED_BYTES = 8 << 20
_fits: set[object] = set()


def reuse_memory() -> Callable[[], None]:
    """Returns the function that puts the settings back."""
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    is_chosen = "MALLOC_MMAP_THRESHOLD_" in os.environ
    if not trim.isdigit() or is_chosen or platform.libc_ver()[0] != "glibc":
        return lambda: None
    libc = ctypes.CDLL(None)

    def set_thresholds(mapped: int, trimmed: int) -> None:
        libc.mallopt(M_MMAP_THRESHOLD, mapped)
        libc.mallopt(M_TRIM_THRESHOLD, trimmed)
        libc.malloc_trim(0)

    def restore() -> None:
        _fits.remove(restore)
        if not _fits:
            set_thresholds(DEFAULT_MMAP_BYTES, int(trim))

    _fits.add(restore)
    set_thresholds(REUSED_BYTES, max(int(trim), 4 * REUSED_BYTES))
    return restore
