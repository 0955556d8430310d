"""The growth loop and its driver, the arithmetic that every backend shares, and the protocols."""
