"""NumPy's primitives for trees of many branches."""
