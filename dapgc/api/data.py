"""Taking data as a path, a frame or an array alike."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from dapgc.errors import DapgcError
from dapgc.model import Model
from dapgc.model.breaks import Breaks
from dapgc.model.schema import Schema

if TYPE_CHECKING:
    from dapgc.api.log_windows import WindowBatch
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
    `breaks` reads a stream, and cuts it as that model's was. An array of (windows, samples, channels) is a
    stream too, with a label, a weight and a group for each window.
    """
    from dapgc.table import ReadOptions, read_table, table_from_arrays
    from dapgc.table.folders import are_paths

    options = options or ReadOptions()
    if are_windows(data):
        from dapgc.api.cut_windows import windows_table

        return windows_table(data, y, options, like, sample_weight, groups)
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


def are_windows(data: Data) -> bool:
    """Whether it has three dimensions, as an array or as nested lists."""
    depth = 0
    while isinstance(data, list | tuple) and data:
        data, depth = data[0], depth + 1
    return depth + getattr(data, "ndim", 0) == 3


def batches(model: Model, data: Data, options: ReadOptions | None, labelled: bool = False) -> Iterator[Batch]:
    """The columns that the graph reads, for a bounded number of rows, or of a stream's windows, at a time."""
    from dapgc.table import ReadOptions

    options = options or ReadOptions()
    if model.stream:
        from dapgc.api.log_windows import window_batches

        return window_batches(model, _input_batches(model, data, options, labelled))
    if options.recording:
        raise DapgcError("--recording applies only to a model that was trained with --window")
    return _input_batches(model, data, options, labelled)


def windows_of(model: Model, data: Data, options: ReadOptions | None) -> Iterator[WindowBatch]:
    if not model.stream:
        raise DapgcError("the model has no windows: it was trained without --window")
    return cast("Iterator[WindowBatch]", batches(model, data, options))


def _input_batches(model: Model, data: Data, options: ReadOptions, labelled: bool) -> Iterator[Batch]:
    """The data's own rows, which for a stream are samples."""
    from dapgc.table import Batch, read_batches, rows_from_arrays
    from dapgc.table.folders import are_paths

    schema, needed = model.input_schema, model.used_inputs
    breaks = model.stream.breaks if model.stream else None
    if are_paths(data):
        return read_batches(data, schema, needed, labelled=labelled, options=options, breaks=breaks)
    if model.stream and are_windows(data):
        from dapgc.api.cut_windows import sample_batches

        if labelled:
            raise DapgcError("windows that are already cut hold no labels: use DAPGClassifier.score")
        return sample_batches(model.stream, data)
    if not (model.stream or labelled):
        return iter([Batch(rows_from_arrays(data, schema, needed, options.missing))])

    from dapgc.table.batches import source_batches
    from dapgc.table.frames import frame_source

    return source_batches(frame_source(data)[0], schema, needed, labelled, options, breaks)
