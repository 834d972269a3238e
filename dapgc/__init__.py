"""Classifiers small enough to read, compiled to verified C, Rust, JavaScript and Python."""

from typing import TYPE_CHECKING, Any

from dapgc.errors import DapgcError

if TYPE_CHECKING:
    from dapgc.estimator import DAPGClassifier

__all__ = ["DAPGClassifier", "DapgcError"]


def __getattr__(name: str) -> Any:
    # Importing scikit-learn would add a second to every command.
    if name == "DAPGClassifier":
        from dapgc.estimator import DAPGClassifier

        return DAPGClassifier
    if name == "__version__":
        from importlib.metadata import version

        return version("dapgc")
    raise AttributeError(f"module 'dapgc' has no attribute {name!r}")
