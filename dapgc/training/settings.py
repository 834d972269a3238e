"""Checking options against each other and against a table."""

import math

import numpy as np
from numpy.typing import NDArray

from dapgc.errors import DapgcError
from dapgc.limits import MAX_PROGRAM_LENGTH
from dapgc.options import TrainOptions
from dapgc.table.types import Table

_MOST_PAPER_NODES = 10_000
_MOST_THREADS = 1024
_MOST_BYTES = 1_000_000


def check_options(options: TrainOptions) -> None:
    for name, choices in (("method", ("default", "paper")), ("mutation", ("one", "every"))):
        if getattr(options, name) not in choices:
            raise DapgcError(f"{name} must be {' or '.join(choices)}, not {getattr(options, name)!r}")
    ranges = {
        "seed": (0, 2**63 - 1),
        "threads": (1, _MOST_THREADS),
        "max_bytes": (1, _MOST_BYTES),
        "max_instructions": (1, 2**31),
        "length": (1, MAX_PROGRAM_LENGTH),
        "iterations": (1, _MOST_PAPER_NODES),
        "steps": (0, 2**62),
        "pool": (1, _MOST_PAPER_NODES),
    }
    for name, (low, high) in ranges.items():
        value = getattr(options, name)
        if value is not None and not (isinstance(value, int | np.integer) and low <= value <= high):
            raise DapgcError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
    if options.iterations * options.pool > _MOST_PAPER_NODES:
        raise DapgcError(f"iterations times pool is past the limit of {_MOST_PAPER_NODES} nodes")
    if not 0 < options.pair_share <= 1:
        raise DapgcError(f"pair_share must be above 0 and at most 1, not {options.pair_share}")
    if options.time is not None and not options.time > 0:
        raise DapgcError(f"time must be above 0 seconds, not {options.time}")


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


def row_weights(table: Table, factors: dict[str, float]) -> NDArray[np.float32]:
    """Scaled so that those above 0 have a mean of 1."""
    weights = np.array([factors.get(label, 1.0) for label in table.schema.labels])[table.classes]
    if table.weights is not None:
        weights *= table.weights
    if not weights.any():
        raise DapgcError("every row has a weight of zero")
    weights /= weights.max()
    return (weights * (np.count_nonzero(weights) / weights.sum())).astype(np.float32)
