"""What files write for a missing value, in any case. Imports nothing, as `--help` lists them."""

MISSING_WORDS = ("NA", "N/A", "#N/A", "NaN", "null", "?")
