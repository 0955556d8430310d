"""Words for a missing value, in either case. In a light module, since `--help` lists them."""

MISSING_WORDS = ("NA", "N/A", "#N/A", "NaN", "null", "?")
