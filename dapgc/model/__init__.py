"""The model as frozen values, with its file and its reference interpreter."""

from dapgc.model.model import Build, Deployment, Model, OperatingPoint, Point, Round, Training

__all__ = ["Build", "Deployment", "Model", "OperatingPoint", "Point", "Round", "Training"]
