"""Ways to read a fitted tree."""
