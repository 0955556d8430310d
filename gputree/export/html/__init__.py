"""A tree as a web page, and as a notebook's output."""

from gputree.export.html.notebook import notebook_html
from gputree.export.html.page import export_html

__all__ = ["export_html", "notebook_html"]
