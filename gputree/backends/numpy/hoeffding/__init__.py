"""NumPy's primitive for Hoeffding trees."""
