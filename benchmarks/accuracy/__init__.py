"""Held-out scores on real tables: `python -m benchmarks.accuracy`."""
