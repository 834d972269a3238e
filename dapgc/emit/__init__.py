"""A model as standalone source code."""
