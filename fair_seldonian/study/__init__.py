"""Repeated trials against a known population, and their summaries."""
