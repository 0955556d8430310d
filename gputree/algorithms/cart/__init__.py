"""CART: its policy, sets of categories, pruning, and forests of such trees."""
