"""Finding rows that are not independent draws: copies, and neighbours in a log."""

import numpy as np
from numpy.typing import NDArray

from dapgc.model.arrays import Positions
from dapgc.model.schema import Kind
from dapgc.table import row_order
from dapgc.table.infer.association import explained_share
from dapgc.table.types import Table

# With no more kinds of row than this, a new row is one of them.
_FEW_KINDS = 16
# A repeat is natural if columns drawn independently would give that row so often.
_NATURAL_REPEATS = 0.5
_MOST_PAIRS = 4000
_SIGNIFICANT_ALONE, _SIGNIFICANT_TOGETHER = 4.5, 3.5


def originals(table: Table) -> Positions:
    """For each row, the first one of which it is a copy, or else itself."""
    columns = [column for column in table.columns if column is not None]
    own = np.arange(len(table))
    hashes = np.zeros(len(table), np.uint64)
    factors = np.random.default_rng(0).integers(2**63, size=len(columns), dtype=np.uint64) * 2 + 1
    for column, factor in zip(columns, factors, strict=True):
        bits = column.view(f"u{column.itemsize}")
        # Round numbers differ only in a float64's top bits, which a product would lose.
        hashes += (bits ^ bits >> 32 if column.itemsize > 4 else bits) * factor
    _, firsts, kinds, counts = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
    repeated = np.flatnonzero(counts > 1)
    if not len(repeated) or len(firsts) <= max(
        _FEW_KINDS, *(len(slot.categories) for slot in table.schema.slots)
    ):
        return own
    # If every count is a multiple of some number, the table is a smaller one written so many times.
    expected, others = (
        np.full(len(repeated), len(table) / np.gcd.reduce(counts)),
        len(table) - counts[repeated],
    )
    for column in columns:
        ordered, values = np.sort(column), column[firsts[repeated]]
        expected *= (
            ordered.searchsorted(values, "right") - ordered.searchsorted(values) - counts[repeated]
        ) / others
        if expected.max() < _NATURAL_REPEATS:
            break
    return np.where(np.isin(kinds, repeated[expected < _NATURAL_REPEATS]), firsts[kinds], own)


def without_copies_of(table: Table, validation: Table) -> Table:
    """The validation rows that training has not seen."""
    pairs = zip(table.columns, validation.columns, strict=True)
    columns = tuple(None if own is None or other is None else np.append(own, other) for own, other in pairs)
    joined = Table(validation.schema, columns, np.append(table.classes, validation.classes))
    return validation.take(np.flatnonzero(originals(joined)[len(table) :] >= len(table)))


def is_sorted_by_design(table: Table) -> bool:
    """Whether the order comes from a sweep of a telling column that the user vouched for, or a grid."""
    columns = {at: column for at, column in enumerate(table.columns) if column is not None}
    swept = (columns[at] for at in table.vouched if row_order.sweeps(columns[at]))
    if any(explained_share(column, False, table.classes, ()) for column in swept):
        return True
    return row_order.combination_counts([*columns.values()]) is not None


def neighbours_are_alike(table: Table, rows: Positions, strata: NDArray, rng: np.random.Generator) -> bool:
    """Whether `rows` lie closer to the next of their stratum than to a random one, by a sign test."""
    order, shuffled = np.argsort(strata, kind="stable"), np.lexsort((rng.random(len(strata)), strata))
    pairs = rng.permutation(np.flatnonzero(np.diff(strata[order]) == 0))[:_MOST_PAIRS]
    pairs = pairs[shuffled[pairs] != order[pairs]]
    own, others = rows[order[pairs]], rows[np.stack([order[pairs + 1], shuffled[pairs]])]
    signs = [np.zeros(len(own))]
    for slot, column in zip(table.schema.slots, table.columns, strict=True):
        if column is not None:
            with np.errstate(all="ignore"):
                gaps = np.abs(column[others].astype(np.float64) - column[own])
            to_next, to_random = gaps > 0 if slot.kind is Kind.CATEGORY else gaps
            signs.append((to_next < to_random).astype(float) - (to_next > to_random))
    signs.append(np.sum(signs, axis=0))
    *alone, together = np.sum(signs, axis=1) / np.sqrt(np.square(signs).sum(axis=1) + 1)
    return bool(max(alone) > _SIGNIFICANT_ALONE or together > _SIGNIFICANT_TOGETHER)
