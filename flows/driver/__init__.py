"""What happens once for a command: the checks, the servers, Hydra's run, the combined results."""
