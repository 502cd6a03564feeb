"""The typed configuration, its jobs and their cache keys."""

APPLICATIONS = ("train", "study")  # the commands whose jobs Hydra runs
