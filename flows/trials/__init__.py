"""A study's trials: chunks, their workers, local or on Dask, and the finished ones."""
