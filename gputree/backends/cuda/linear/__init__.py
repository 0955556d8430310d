"""Launching the kernels for oblique splits and linear leaves."""
