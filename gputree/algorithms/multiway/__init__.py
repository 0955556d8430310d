"""Trees of many branches: ID3, C4.5 and CHAID."""
