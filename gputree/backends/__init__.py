"""The primitives, once for NumPy and once for CUDA, and the switch between them."""
