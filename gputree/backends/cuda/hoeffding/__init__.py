"""Launching the kernel for Hoeffding trees."""
