"""From a file to typed Arrow columns: its format, its header, then the values of its cells."""
