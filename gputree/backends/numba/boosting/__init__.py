"""Boosting in compiled loops, on threads that share every large node."""
