"""Gradient boosting: regression trees on the gradient of a loss, with their leaves reset."""
