"""The record of a safety test, and its wording."""
