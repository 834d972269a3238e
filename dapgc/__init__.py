"""Classifiers small enough to read, compiled to verified C, Python and NumPy."""
