"""The compiled backend. Whatever it does not override runs on the NumPy code."""

from gputree.backends.numpy.backend import NumpyBackend


class NumbaBackend(NumpyBackend):
    name = "numba"
