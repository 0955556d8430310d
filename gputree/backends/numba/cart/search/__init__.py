"""The ways to find a node's best split on one feature."""
