"""A model as standalone source code."""

from importlib import import_module
from typing import Any

_MODULES = {"EmitOptions": "emit_options", "render": "rendering", "write_files": "stamp"}


def __getattr__(name: str) -> Any:
    # Every command imports this package for its table of targets, and should pay for nothing more.
    if name not in _MODULES:
        raise AttributeError(f"module 'dapgc.emit' has no attribute {name!r}")
    return getattr(import_module(f"dapgc.emit.{_MODULES[name]}"), name)
