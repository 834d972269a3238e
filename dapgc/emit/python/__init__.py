"""The Python and NumPy modules."""
