"""Delimited text: from bytes to a header, cells and numbers."""
