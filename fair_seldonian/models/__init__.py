"""What decides: a model, and its scorers, one to a file."""
