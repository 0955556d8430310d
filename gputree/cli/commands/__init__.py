"""A file for each command. Each is imported only when it runs."""
