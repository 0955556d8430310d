"""NumPy's primitives for boosting."""
