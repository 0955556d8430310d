"""Compiled prediction: one loop that sends rows down any kind of tree or forest."""
