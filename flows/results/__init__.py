"""The output folder, its files, and the same on the terminal."""
