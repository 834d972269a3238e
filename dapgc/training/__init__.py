"""From a table to a model. `driver.py` is one run, top to bottom; the rest repeats it or serves it."""

from dapgc.training.cross_validation import CrossValidation, cross_validate
from dapgc.training.driver import train_model
from dapgc.training.restarts import discard_checkpoint, train

__all__ = ["CrossValidation", "cross_validate", "discard_checkpoint", "train", "train_model"]
