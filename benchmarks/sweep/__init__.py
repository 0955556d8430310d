"""Every estimator beside its peers, on awkward inputs: `python -m benchmarks.sweep`."""
