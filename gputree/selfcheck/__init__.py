"""Comparing a GPU's results with NumPy's, the first time that it meets each kind of problem."""
