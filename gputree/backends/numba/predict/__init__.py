"""Compiled prediction: a loop for any kind of tree or forest, and a faster one for small trees."""
