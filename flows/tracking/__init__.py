"""What MLflow and Prefect are told, and what is read back from MLflow."""
