"""What candidate selection needs to know of regression. The search itself is the classifier's."""
