"""The default search's moves on a whole graph."""
