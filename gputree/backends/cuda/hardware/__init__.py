"""Real GPUs: finding them, saying what is wrong with them, and reaching them through CuPy."""
