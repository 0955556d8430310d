"""The CUDA primitives for boosting."""
