"""Growing whole CART trees, one node at a time. growth.py has the loop, and grower.py runs it."""
