"""Growing a CART tree again after its rows have changed."""
