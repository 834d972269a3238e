"""Running programs over many rows, for both methods."""
