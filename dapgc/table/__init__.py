"""Files, frames and arrays in; typed columns out."""

from dapgc.table.reader import (
    column_names,
    read_batches,
    read_table,
    rows_from_arrays,
    table_from_arrays,
)
from dapgc.table.types import Batch, ReadOptions, Table

__all__ = [
    "Batch",
    "ReadOptions",
    "Table",
    "column_names",
    "read_batches",
    "read_table",
    "rows_from_arrays",
    "table_from_arrays",
]
