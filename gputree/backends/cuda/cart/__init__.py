"""Launching the search for binary splits, and recording its trees."""
