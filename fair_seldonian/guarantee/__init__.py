"""All that the promise rests on. NumPy and SciPy only; the argument is in docs/guarantee.md."""
