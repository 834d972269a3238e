"""What the file does not state: each column's kind, the target, and rows that are not data."""
