"""The compiled backend: CART and predictions as Numba loops on threads, all else from NumPy."""
