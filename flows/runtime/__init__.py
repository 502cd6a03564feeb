"""Servers, home, the environment and the terminal."""
