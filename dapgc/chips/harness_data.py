"""The rows that runtime/chip_harness.c reads, and the results that it prints."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dapgc.chips.tools import TooLargeError

_TOO_LONG = 2**32 - 1


@dataclass(frozen=True)
class ChipRun:
    """One entry for each row that finished: fewer than were given if the chip crashed.

    `costs` run from the entry point's first instruction to its return, and are NaN where the chip's clock
    ran out. `digests` and `notes` come from `chip_note`. `state` is the size of a stream's.
    """

    classes: NDArray[np.int64]
    costs: NDArray[np.float64]
    digests: NDArray[np.uint32]
    stack: int
    notes: list[int]
    state: int = 0


def digest_of(notes: NDArray[np.uint32], blank: int) -> NDArray[np.uint32]:
    """What `chip_note` makes of each row of `notes`, skipping those that are `blank`."""
    digests = np.zeros(len(notes), np.uint32)
    for column in notes.T:
        digests = np.where(column == blank, digests, digests * np.uint32(16777619) + column)
    return digests


def distinct_rows(rows: NDArray) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The places of the rows whose bits are new, in order, and each row's rank among those."""
    bits = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}")[:, 0]
    _, firsts, groups = np.unique(bits, return_index=True, return_inverse=True)
    in_order = np.sort(firsts)
    return in_order, in_order.searchsorted(firsts[groups])


def pack_rows(rows: NDArray, room: int | None, starts: NDArray | None) -> Iterator[bytes]:
    """The rows as the harness reads them, in pieces of at most `room` bytes. Only changes are sent.

    Each piece is a fresh run of the chip, so with `starts` it begins at one of those.
    """
    count, width = rows.shape
    cells = np.zeros((count, -(-width // 8) * 8), f"<u{rows.itemsize}")
    cells[:, :width] = rows.view(cells.dtype)
    changed = np.diff(cells, axis=0, prepend=cells.dtype.type(0)) != 0
    ends = np.cumsum(1 + cells.shape[1] // 8 + changed.sum(axis=1) * rows.itemsize)
    start = 0
    while start < count:
        stop = count
        if room is not None:
            first_row = 2 + cells.shape[1] // 8 + width * rows.itemsize
            if room < first_row:
                raise TooLargeError("the model and one row do not fit the chip's flash")
            stop = int(np.searchsorted(ends, ends[start] + room - first_row, side="right"))
        if starts is not None and stop < count:
            stop = int(starts[starts <= stop][-1])
            if stop == start:
                raise TooLargeError("the model and two windows do not fit the chip's flash")
        changed[start] = cells[start] != 0
        groups = changed[start:stop].reshape(stop - start, -1, 8)
        values = cells[start:stop].view(np.uint8).reshape(*groups.shape[:2], -1)
        packed = np.concatenate([np.packbits(groups, axis=2, bitorder="little"), values], axis=2)
        sent = np.concatenate([np.ones_like(groups[..., :1]), groups.repeat(rows.itemsize, axis=2)], axis=2)
        # A 1 comes before each row, and a 0 after the last.
        packed, sent = (np.insert(array.reshape(stop - start, -1), 0, 1, axis=1) for array in (packed, sent))
        yield packed[sent].tobytes() + b"\0"
        start = stop


def parse_output(text: str, ranks: NDArray[np.intp] | None) -> ChipRun:
    """With `ranks`, only the distinct rows were run."""

    def numbers(pattern: str) -> list[int]:
        return [int(word, 16) for match in re.findall(pattern, text) for word in match.split()]

    results = np.array(numbers(r"=([0-9a-f]+ [0-9a-f]+ [0-9a-f]+)\W"), np.uint32).reshape(-1, 3)
    if ranks is not None:
        results = results[ranks[np.logical_and.accumulate(ranks < len(results))]]
    return ChipRun(
        classes=results[:, 0].astype(np.int32).astype(np.int64),
        costs=np.where(results[:, 1] == _TOO_LONG, np.nan, results[:, 1]),
        digests=results[:, 2],
        stack=max(numbers(r"#([0-9a-f]+)"), default=0),
        notes=numbers(r"\+([0-9a-f]+)"),
        state=max(numbers(r"@([0-9a-f]+)"), default=0),
    )
