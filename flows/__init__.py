"""Prefect flows, MLflow tracking and the command line. No statistics live here."""
