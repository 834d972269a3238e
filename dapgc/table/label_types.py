"""What labels were before they were spelled, so that emitted modules can return that type."""

import numbers
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from dapgc.model.schema import LabelType, Schema

_NUMPY_KINDS = {"b": LabelType.BOOL, "i": LabelType.INT, "u": LabelType.INT, "f": LabelType.FLOAT}


def of_polars(dtype: pl.DataType) -> LabelType:
    if dtype.is_numeric():
        return LabelType.INT if dtype.is_integer() else LabelType.FLOAT
    return LabelType.BOOL if dtype == pl.Boolean else LabelType.STR


def of_values(values: Any) -> LabelType:
    """By the dtype if that tells, and else by the values that are not missing."""
    if hasattr(values, "null_count"):
        return of_polars(pl.Series(values).dtype)
    dtype = getattr(values, "dtype", None)
    if hasattr(dtype, "categories"):
        return of_values(values.dtype.categories)
    if (kind := getattr(dtype, "kind", "O")) != "O":
        return _NUMPY_KINDS.get(kind, LabelType.STR)
    distinct = set(np.asarray(values.dropna() if hasattr(values, "dropna") else values, object).flat) - {None}
    if not all(isinstance(value, numbers.Real | np.bool_) for value in distinct):
        return LabelType.STR
    return _NUMPY_KINDS.get(
        np.array([value for value in distinct if value == value]).dtype.kind, LabelType.STR
    )


def with_label_type(schema: Schema, label_type: LabelType) -> Schema:
    """The labels stay text unless they spell distinct values of that type."""
    labels = tuple(
        label.removesuffix(".0") if label_type == LabelType.INT else label for label in schema.labels
    )
    typed = replace(schema, labels=labels, label_type=label_type)
    fits = label_type != LabelType.BOOL or {label.lower() for label in labels} <= {"false", "true"}
    with suppress(ValueError):
        if fits and len(set(typed.label_values)) == len(labels):
            return typed
    return schema
