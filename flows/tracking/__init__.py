"""What a job tells MLflow and Prefect's UI."""
