"""Reading tables, encoding, and the built-in data sets."""
