"""Trees that fit linear models to their nodes: for oblique splits, and for linear leaves."""
