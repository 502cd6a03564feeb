"""Arrays and frames to a Sample, its encoding, and the built-in tables."""
