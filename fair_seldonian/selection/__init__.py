"""Candidate selection. It reads candidate rows only, so nothing here can make a certificate false."""
