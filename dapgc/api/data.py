"""Taking data as a path, a frame or an array alike."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

from dapgc.errors import DapgcError
from dapgc.model import Model
from dapgc.model.breaks import Breaks
from dapgc.model.schema import Schema

if TYPE_CHECKING:
    from dapgc.table import Batch, ReadOptions, Table

PathLike: TypeAlias = str | os.PathLike[str]
# A file, a folder or a list of either, "-" for standard input, a frame, an array or a list of rows.
Data: TypeAlias = Any


def read(
    data: Data,
    y: Any = None,
    *,
    options: ReadOptions | None = None,
    like: Schema | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    breaks: Breaks | None = None,
) -> Table:
    """Labelled rows for training. `y` is the labels, or the name of the column that holds them.

    `like` keeps the slots, category codes, integer units and class indices of an earlier model's schema.
    `breaks` reads a stream, and cuts it as that model's was.
    """
    from dapgc.table import ReadOptions, read_table, table_from_arrays
    from dapgc.table.folders import are_paths

    options = options or ReadOptions()
    if breaks:
        options = replace(options, stream=True)
    names_column = y is None or isinstance(y, str)
    if not are_paths(data) or (isinstance(data, list | tuple) and not names_column):
        return table_from_arrays(
            data, y, sample_weight=sample_weight, groups=groups, options=options, like=like, breaks=breaks
        )
    if not names_column or sample_weight is not None or groups is not None:
        raise DapgcError("the labels, weights and groups of a file are columns of it: give their names")
    return read_table(data, replace(options, target=y or options.target), like, breaks)


def read_validation(table: Table, data: Data, y: Any = None, *, options: ReadOptions | None = None) -> Table:
    """Rows for judging a model trained on `table`, read as it was."""
    options = options and replace(options, drop=(), categorical=(), numeric=(), weight=None, group=None)
    y = table.schema.target if y is None else y
    return read(data, y, options=options, like=table.schema, breaks=table.breaks)


def batches(
    model: Model,
    data: Data,
    options: ReadOptions | None,
    labelled: bool = False,
    breaks: Breaks | None = None,
) -> Iterator[Batch]:
    """The columns that the model reads, a bounded number of a file's rows at a time.

    With `breaks` the data is a stream, and each batch says where its recordings start.
    """
    from dapgc.table import Batch, ReadOptions, read_batches, rows_from_arrays
    from dapgc.table.folders import are_paths

    options, schema, needed = options or ReadOptions(), model.schema, model.used_slots
    if are_paths(data):
        return read_batches(data, schema, needed, labelled=labelled, options=options, breaks=breaks)
    if breaks:
        from dapgc.table.batches import batches
        from dapgc.table.frames import frame_source

        return batches(frame_source(data)[0], schema, needed, labelled, options, breaks)
    if labelled:
        table = read(data, options.target or schema.target, like=schema)
        return iter([Batch(table.rows(), [table.schema.labels[index] for index in table.classes])])
    return iter([Batch(rows_from_arrays(data, schema, needed))])
