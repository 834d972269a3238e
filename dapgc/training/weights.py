"""Row weights and class weights, as one weight for each row, and the operating point that adds to them."""

import math
import numbers
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from dapgc.errors import DapgcError
from dapgc.model import OperatingPoint
from dapgc.options import TrainOptions
from dapgc.table.types import Table
from dapgc.training.windowing import row_noun_of


def class_factors(table: Table, options: TrainOptions) -> dict[str, float]:
    """The factor on each row's weight, for the labels that have one."""
    labels, wanted = table.schema.labels, options.class_weight
    if wanted == "balanced":
        totals = np.bincount(table.classes, table.weights, len(labels))
        return {label: totals.mean() / total for label, total in zip(labels, totals, strict=True) if total}
    if isinstance(wanted, str):
        raise DapgcError(f"class_weight must be 'balanced' or a weight for each label, not {wanted!r}")
    for label, weight in (wanted or {}).items():
        if label not in labels:
            raise DapgcError(f"a class weight names {label!r}, which is not among the labels")
        if not (math.isfinite(weight) and weight >= 0):
            raise DapgcError(f"the weight of class {label!r} must be 0 or more, not {weight}")
    return dict(wanted or {})


def weighted(table: Table, factors: dict[str, float]) -> tuple[Table, NDArray[np.float32]]:
    """The rows whose weight is above 0, and those weights, scaled to a mean of 1."""
    weights = np.array([factors.get(label, 1.0) for label in table.schema.labels], float)[table.classes]
    if table.weights is not None:
        weights *= table.weights
    if not weights.any():
        raise DapgcError(f"every {row_noun_of(table)} has a weight of zero")
    weights /= weights.max()
    weights = (weights * (np.count_nonzero(weights) / weights.sum())).astype(np.float32)
    kept = np.flatnonzero(weights)
    return (table, weights) if len(kept) == len(table) else (table.take(kept), weights[kept])


def operating_point(table: Table, options: TrainOptions) -> OperatingPoint | None:
    given = {
        name: aim
        for name in ("min_recall", "max_false_alarms")
        if (aim := getattr(options, name)) is not None
    }
    if not given:
        return None
    (name, aim), *others = given.items()
    if others:
        raise DapgcError("give min_recall or max_false_alarms, not both: each decides the other")
    if not isinstance(aim, Mapping) or len(aim) != 1:
        raise DapgcError(f"{name} must give one label and its share, not {aim!r}")
    ((label, share),) = aim.items()
    if label not in table.schema.labels:
        raise DapgcError(f"{name} names {label!r}, which is not among the labels")
    if not (isinstance(share, numbers.Real) and 0 <= float(share) <= 1):
        raise DapgcError(f"{name} must be a share from 0 to 1, not {share!r}")
    index = table.schema.labels.index(label)
    if not 0 < np.count_nonzero(table.classes == index) < len(table):
        noun = row_noun_of(table)
        raise DapgcError(f"{name} needs {noun}s of {label!r} and {noun}s of another label")
    return OperatingPoint(index, **{name: float(share)})
