"""A table on several workers: one worker's rows, and the coordinator of them all."""
