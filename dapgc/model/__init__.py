"""The model as frozen values, with its file and its reference interpreter."""

from dapgc.model.model import Model, OperatingPoint, Point, Round, Training

__all__ = ["Model", "OperatingPoint", "Point", "Round", "Training"]
