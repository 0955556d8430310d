"""The tables that the benchmarks train on, synthetic and real."""
