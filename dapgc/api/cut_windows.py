"""Windows that are already cut, as an array of (windows, samples, channels). Each is a recording."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from dapgc.api.data import are_windows
from dapgc.errors import DapgcError
from dapgc.model.breaks import Breaks
from dapgc.model.schema import Kind, Schema, Slot
from dapgc.model.stream import Stream
from dapgc.table import Batch, ReadOptions, Table, table_from_arrays
from dapgc.table.number_types import as_float32
from dapgc.wording import counted

_CELLS_AT_ONCE = 2**22


def as_windows(data: Any, window: int | None = None) -> NDArray:
    """As numbers, with NaN for a missing sample."""
    # scikit-learn expects an answer for each row and shuffles rows freely, so a log will not do.
    if not are_windows(data):
        raise DapgcError(
            "with a window, X must be an array of (windows, samples, channels), such as X[:, :, None] "
            "for one channel. For a log with a sample in each row, use dapgc.api: "
            "read with ReadOptions(stream=True), then train, predict and evaluate"
        )
    try:
        array = np.asanyarray(data)
        if array.dtype.kind == "O" or np.ma.isMaskedArray(array):
            array = np.ma.filled(array.astype(np.float64), np.nan)
    except (TypeError, ValueError) as error:
        raise DapgcError(f"windows must hold numbers, and all have one shape: {error}") from error
    if array.dtype.kind not in "fiub" or not array.size:
        raise DapgcError(f"windows must hold numbers, but this is {array.dtype} of shape {array.shape}")
    if window not in (None, array.shape[1]):
        raise DapgcError(
            f"the window has {window} samples, but the array's shape is {array.shape}: "
            "it must be (windows, samples, channels)"
        )
    return array


def _channel_slots(slots: tuple[Slot, ...], windows: NDArray) -> list[int]:
    """The slot of each of the array's channels. It need not have those that are ignored, such as a clock."""
    channels = [index for index, slot in enumerate(slots) if slot.kind is not Kind.IGNORED]
    if windows.shape[2] not in (len(slots), len(channels)):
        raise DapgcError(
            f"the windows have {counted(windows.shape[2], 'channel')}, but the model takes {len(channels)}: "
            + ", ".join(slots[index].name for index in channels)
        )
    return channels if windows.shape[2] == len(channels) else list(range(len(slots)))


def windows_table(
    data: Any, y: Any, options: ReadOptions, like: Schema | None, sample_weight: Any, groups: Any
) -> Table:
    """The samples of these windows. `y`, `sample_weight` and `groups` have a value for each window."""
    windows = as_windows(data)
    count, length, width = windows.shape
    if y is None or isinstance(y, str):
        raise DapgcError("windows that are already cut have no column of labels: give y, with one for each")
    names = [f"x{index}" for index in range(width)]
    if options.categorical:
        raise DapgcError(f"windows take numbers, so {options.categorical[0]!r} cannot be categories")
    if not like and (unknown := {*options.drop, *options.numeric} - set(names)):
        raise DapgcError(f"no channel {min(unknown)!r}: they are x0 to x{width - 1}")
    fresh = tuple(Slot(name, Kind.IGNORED if name in options.drop else Kind.NUMBER) for name in names)
    slots = like.slots if like else fresh
    # The reader judges the labels, weights and groups, and its one column says which windows it kept.
    numbered = table_from_arrays(
        np.arange(count)[:, None],
        y,
        sample_weight=sample_weight,
        groups=groups,
        options=ReadOptions(keep_case=options.keep_case),
        like=like and structs.replace(like, slots=(Slot("x0", Kind.NUMBER),)),
        noun="window",
    )
    kept, recordings = np.asarray(numbered.columns[0], np.intp), np.arange(len(numbered), dtype=np.int32)
    channels = {slot: channel for channel, slot in enumerate(_channel_slots(slots, windows))}
    return replace(
        numbered.take(recordings.repeat(length)),
        schema=structs.replace(numbered.schema, slots=slots),
        columns=tuple(
            None if slot.kind is Kind.IGNORED else as_float32(windows[kept, :, channels[index]]).ravel()
            for index, slot in enumerate(slots)
        ),
        readings=tuple(slot.kind.value for slot in slots),
        vouched=(),
        recordings=recordings.repeat(length),
        recording_places=tuple(f"window index {index}" for index in kept.tolist()),
        breaks=Breaks(),
    )


def sample_batches(stream: Stream, data: Any) -> Iterator[Batch]:
    windows = as_windows(data, stream.window)
    slots = _channel_slots(stream.slots, windows)
    most = max(_CELLS_AT_ONCE // (stream.window * len(stream.slots)), 1)
    for first in range(0, len(windows), most):
        samples = as_float32(windows[first : first + most]).reshape(-1, len(slots))
        rows = np.full((len(samples), len(stream.slots)), np.nan, np.float32)
        rows[:, slots] = samples
        yield Batch(rows, None, np.arange(0, len(rows), stream.window), first * stream.window)


def as_log(stream: Stream, data: Any) -> tuple[Any, ReadOptions]:
    """A frame of the samples, and the options that cut it into the same windows."""
    import polars as pl

    rows = np.concatenate([batch.rows for batch in sample_batches(stream, data)])
    columns = {s.name: rows[:, at] for at, s in enumerate(stream.slots) if s.kind is not Kind.IGNORED}
    name = "#" * (1 + max(len(slot.name) for slot in stream.slots))
    return pl.DataFrame(columns | {name: np.arange(len(rows)) // stream.window}), ReadOptions(recording=name)
