"""Launching the kernels for trees of many branches."""
