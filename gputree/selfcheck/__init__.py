"""Holding a GPU to NumPy's results, the first time that it meets each kind of problem."""
