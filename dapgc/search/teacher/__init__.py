"""Distillation: a larger model that labels rows for the search, and is then thrown away."""
