"""What the engine and each family of algorithms ask of a backend."""
