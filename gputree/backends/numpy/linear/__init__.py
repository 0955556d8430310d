"""NumPy's primitives for oblique splits and linear leaves."""
