"""Times the trees that learn as rows come: `python -m benchmarks.streams`."""
