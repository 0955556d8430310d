"""Reusing an earlier fit's work on large nodes, for incremental trees."""
