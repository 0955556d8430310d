"""What differs between the kinds of tree."""
