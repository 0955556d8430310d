"""Fitted trees and forests as flat arrays, and what can be worked out from them alone."""

from gputree.tree.base import LEAF, NO_CHILD, NONE_MISSING, CategoryRoutes, Cut, Tree, thresholds_as

__all__ = ["LEAF", "NONE_MISSING", "NO_CHILD", "CategoryRoutes", "Cut", "Tree", "thresholds_as"]
