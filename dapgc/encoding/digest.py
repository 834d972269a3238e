"""Recognising the rows that a model was trained on, without keeping them."""

import hashlib
from dataclasses import replace

import numpy as np
from msgspec import structs
from numpy.typing import ArrayLike, NDArray

from dapgc.encoding.codes import to_integers
from dapgc.model import Model
from dapgc.table.types import Table

_MOST_SLOTS = 8
# 32 bits for a whole table are enough to tell it from another, and too few to hold a row.
_HEX_DIGITS = 8


class RowsDigest:
    """Of labelled rows in any order and in any batches. It reads a few of the slots that the graph does."""

    def __init__(self, model: Model) -> None:
        used = model.used_slots
        self.slots = used[:: len(used) // _MOST_SLOTS + 1]
        self._schema = model.schema
        self._total = 0

    def add(self, values: NDArray[np.float32], classes: ArrayLike) -> None:
        """`values` is (rows, `slots`). A row whose class is negative has no label and is left out."""
        classes = np.asarray(classes, np.int64)
        hashes = _mixed(classes.view(np.uint64) + np.uint64(1))
        for slot, column in zip(self.slots, values.T, strict=True):
            hashes = _mixed(hashes ^ to_integers(self._schema.slots[slot], column).view(np.uint32))
        self._total += int(hashes[classes >= 0].sum())

    def hex(self) -> str:
        """Empty for a graph that reads nothing, since class counts alone do not tell tables apart."""
        digest = hashlib.sha256(b"%d" % (self._total % 2**64)).hexdigest()
        return digest[:_HEX_DIGITS] if self.slots else ""


def with_rows_digests(model: Model, table: Table) -> Model:
    """The model with each point's `rows_digest`. `table` has every labelled row given to training."""
    front = []
    for index, point in enumerate(model.front):
        digest = RowsDigest(model.at_point(index))
        schema = structs.replace(table.schema, slots=tuple(table.schema.slots[slot] for slot in digest.slots))
        narrow = replace(table, schema=schema, columns=tuple(table.columns[slot] for slot in digest.slots))
        digest.add(narrow.rows(), table.classes)
        front.append(structs.replace(point, rows_digest=digest.hex()))
    return structs.replace(model, front=tuple(front))


def _mixed(words: NDArray) -> NDArray:
    """The finaliser of SplitMix64, on uint64."""
    words = (words ^ words >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> 27) * np.uint64(0x94D049BB133111EB)
    return words ^ words >> 31
