"""The model as frozen values, with its file and its reference interpreter."""

from dapgc.model.model import Model, Point, Round, Training

__all__ = ["Model", "Point", "Round", "Training"]
