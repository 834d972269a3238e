"""Everything that dapgc does, as typed functions. The command and the estimator are thin layers over these.

Each function imports its own heavy libraries, so that a command loads only what it uses.
"""

from typing import TYPE_CHECKING, Any

from dapgc.api.data import read, read_validation
from dapgc.api.explaining import explain
from dapgc.api.interruption import Interruption
from dapgc.api.models import VIEWS, emit, load, report, show, verify
from dapgc.api.outputs import check_output
from dapgc.api.predicting import evaluate, plot, predict, predict_csv, predict_windows
from dapgc.model.model_file import save
from dapgc.options import Progress, TrainOptions

if TYPE_CHECKING:
    from dapgc.training import CrossValidation, cross_validate, discard_checkpoint, train

__all__ = [
    "VIEWS",
    "CrossValidation",
    "Interruption",
    "Progress",
    "TrainOptions",
    "check_output",
    "cross_validate",
    "discard_checkpoint",
    "emit",
    "evaluate",
    "explain",
    "load",
    "plot",
    "predict",
    "predict_csv",
    "predict_windows",
    "read",
    "read_validation",
    "report",
    "save",
    "show",
    "train",
    "verify",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'dapgc.api' has no attribute {name!r}")
    from dapgc import training

    return getattr(training, name)
