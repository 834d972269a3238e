"""Fitting one node's program."""
