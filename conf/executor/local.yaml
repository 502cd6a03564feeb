# One process for each core, or executor.workers of them.
name: local
