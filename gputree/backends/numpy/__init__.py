"""The reference backend: every primitive in NumPy, on CPU threads."""
