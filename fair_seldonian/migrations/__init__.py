"""Lifts what earlier releases stored to today's format. Nothing else knows that other formats existed."""
