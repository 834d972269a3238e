"""The smooth loss of a graph, its derivatives, and the cost of bytes."""
