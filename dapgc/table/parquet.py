"""Parquet, with what pandas records in it about the frame."""

import re
from collections.abc import Collection, Iterator
from functools import partial
from typing import BinaryIO

import msgspec
import polars as pl
import polars.selectors as cs

from dapgc.model.schema import Schema
from dapgc.table import label_types
from dapgc.table.source import Chunk, Source, arrow_errors, declared_categories, frame_chunk
from dapgc.table.spelling import clean, fold, quoted
from dapgc.table.types import ReadOptions

PARQUET_CHUNK_CELLS = 2**22
_UNNAMED_INDEX = r"^__index_level_\d+__$"


class _PandasColumn(msgspec.Struct):
    field_name: str | None = None
    pandas_type: str | None = None


class _PandasMetadata(msgspec.Struct):
    index_columns: tuple[str | dict, ...] = ()
    columns: tuple[_PandasColumn, ...] = ()


def parquet_source(file: BinaryIO, options: ReadOptions, schema: Schema | None) -> Source:
    with arrow_errors("Parquet"):
        file.seek(0)
        pandas = msgspec.json.decode(pl.read_parquet_metadata(file).get("pandas", "{}"), type=_PandasMetadata)
        file.seek(0)
        wanted = _named_columns(options, schema)
        index = [name for name in pandas.index_columns if isinstance(name, str) and fold(name) not in wanted]
        scan = pl.scan_parquet(file).drop(cs.by_name(index, require_all=False) | cs.matches(_UNNAMED_INDEX))
        dtypes = scan.collect_schema()
    # Parquet keeps only a categorical of text as such.
    categorical = {column.field_name for column in pandas.columns if column.pandas_type == "categorical"}
    declared = declared_categories(dtypes) | {at for at, name in enumerate(dtypes) if name in categorical}
    notes = [f"left out the index {quoted(name)}" for name in index if not re.match(_UNNAMED_INDEX, name)]

    def chunks(as_text: Collection[int]) -> Iterator[Chunk]:
        first = 1
        with arrow_errors("Parquet"):
            for frame in scan.collect_batches(chunk_size=PARQUET_CHUNK_CELLS // max(len(dtypes), 1)):
                if frame.height:
                    yield frame_chunk(frame, partial(_row, first))
                first += frame.height

    names, types = list(map(clean, dtypes)), list(map(label_types.of_polars, dtypes.values()))
    return Source(names, chunks, declared_categories=declared, notes=notes, label_type=types.__getitem__)


def _named_columns(options: ReadOptions, schema: Schema | None) -> set[str]:
    """Those that the user or the model asks for."""
    names = [options.target, options.weight, options.group, options.recording]
    names += [*options.drop, *options.categorical, *options.numeric]
    names += [schema.target, *(slot.name for slot in schema.slots)] if schema else []
    return {fold(name) for name in names if name}


def _row(first: int, row: int) -> str:
    return f"row {first + row}"
