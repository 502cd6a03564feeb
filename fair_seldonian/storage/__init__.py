"""What is kept on disk: saved models, and the count of attempts."""
