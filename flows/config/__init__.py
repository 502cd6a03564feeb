"""The settings: their declarations, their schema, and how Hydra composes them. No data is loaded here."""

APPLICATIONS = ("train", "study")  # the commands whose jobs Hydra runs
