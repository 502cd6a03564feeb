"""Watching decisions after deployment, one batch at a time."""
