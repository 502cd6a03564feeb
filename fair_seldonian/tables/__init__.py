"""Users' files to frames and back. Only the flows need this."""
