"""A tree's nodes as segments of a table: the rows that reach them, their counts and gains."""

from gputree.export.segments.table import export_nodes

__all__ = ["export_nodes"]
