"""A study's trials: chunks, local workers, Dask, and the finished ones."""
