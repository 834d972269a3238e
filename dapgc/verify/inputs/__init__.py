"""Rows made from a model, on which a fault would show."""
