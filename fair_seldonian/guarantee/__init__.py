"""All that the promise rests on. NumPy and SciPy only; docs/guarantee.md outlines the argument."""
