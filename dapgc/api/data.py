"""Taking data as a path, a frame or an array alike."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

from dapgc.errors import DapgcError
from dapgc.model import Model
from dapgc.model.schema import Schema

if TYPE_CHECKING:
    from dapgc.table import Batch, ReadOptions, Table

PathLike: TypeAlias = str | os.PathLike[str]
# A path, "-" for standard input, a pandas or polars frame, an array or a list of rows.
Data: TypeAlias = Any


def is_file(data: Data) -> bool:
    return isinstance(data, str | os.PathLike)


def read(
    data: Data,
    y: Any = None,
    *,
    options: ReadOptions | None = None,
    like: Schema | None = None,
    sample_weight: Any = None,
    groups: Any = None,
) -> Table:
    """Labelled rows for training. `y` is the labels, or the name of the column that holds them.

    `like` keeps the slots, category codes, integer units and class indices of an earlier model's schema.
    """
    from dapgc.table import ReadOptions, read_table, table_from_arrays

    options = options or ReadOptions()
    if not is_file(data):
        return table_from_arrays(
            data, y, sample_weight=sample_weight, groups=groups, options=options, like=like
        )
    if not (y is None or isinstance(y, str)) or sample_weight is not None or groups is not None:
        raise DapgcError("the labels, weights and groups of a file are columns of it: give their names")
    return read_table(data, replace(options, target=y or options.target), like)


def read_validation(table: Table, data: Data, y: Any = None, *, options: ReadOptions | None = None) -> Table:
    """Rows for judging a model trained on `table`, read as it was."""
    options = options and replace(options, drop=(), categorical=(), numeric=(), weight=None, group=None)
    return read(data, table.schema.target if y is None else y, options=options, like=table.schema)


def batches(model: Model, data: Data, options: ReadOptions | None, labelled: bool = False) -> Iterator[Batch]:
    """The columns that the model reads, a bounded number of a file's rows at a time."""
    from dapgc.table import Batch, ReadOptions, read_batches, rows_from_arrays

    if is_file(data):
        options = options or ReadOptions()
        return read_batches(data, model.schema, model.used_slots, labelled=labelled, options=options)
    if labelled:
        table = read(data, (options and options.target) or model.schema.target, like=model.schema)
        return iter([Batch(table.rows(), [table.schema.labels[index] for index in table.classes])])
    return iter([Batch(rows_from_arrays(data, model.schema, model.used_slots))])
