"""Arrays and frames to a Dataset, its encoding, and the built-in tables."""
