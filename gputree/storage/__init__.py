"""The model file: its archive, its records, and checking what was loaded."""
