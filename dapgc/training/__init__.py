"""From a table to a model: encode, search, and record how well each graph did."""

from dapgc.training.run import train_model

__all__ = ["train_model"]
