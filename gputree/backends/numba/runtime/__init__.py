"""What the compiled loops are written with: their arguments, their compiling and their cache."""
