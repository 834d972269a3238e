"""A source's rows as the raw values that a model takes."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
import polars as pl
from msgspec.structs import replace
from numpy.typing import NDArray

from dapgc.model.breaks import Breaks
from dapgc.model.schema import UNSEEN, Kind, Schema
from dapgc.runtime.values import Categories
from dapgc.table.columns import Texts
from dapgc.table.infer.file_target import known_file_labels
from dapgc.table.infer.totals import refuse_total_caption
from dapgc.table.matching import find_slots, name_by_position
from dapgc.table.number_types import float32_rows
from dapgc.table.origins import StartFinder
from dapgc.table.row_order import changed
from dapgc.table.source import Cells, Chunk, Source
from dapgc.table.text.numbers import NumberFormat
from dapgc.table.types import Batch, ReadOptions
from dapgc.table.vocabulary import label_key, label_spelling, lookup

# A file may hold only the few columns that are needed, while a batch has every slot.
BATCH_CELLS = 2**23
_categories = lru_cache(maxsize=256)(Categories)


class RowReader:
    """Fills the needed slots from the chunks of one source."""

    def __init__(
        self, source: Source, schema: Schema, needed: Sequence[int], missing: tuple[str, ...] = ()
    ) -> None:
        self.schema = schema
        self.source = name_by_position(source, schema)
        self.columns = find_slots(self.source, schema, needed)
        self.number_format = NumberFormat(source.decimal, missing)
        self._first_format = NumberFormat(source.decimal or schema.decimal, missing)
        self.as_text = {
            column for slot, column in self.columns.items() if schema.slots[slot].kind is Kind.CATEGORY
        }

    def values(self, chunk: Chunk) -> dict[int, NDArray]:
        values = {}
        for index, column in self.columns.items():
            slot = self.schema.slots[index]
            if slot.kind is Kind.CATEGORY:
                values[index] = self._category_indices(chunk.column(column), slot.categories)
            elif slot.kind is Kind.NUMBER:
                numbers = self._numbers(chunk, column, slot.name)
                values[index] = numbers.astype(np.float64, copy=False) if numbers.itemsize > 4 else numbers
        return values

    def rows(self, values: dict[int, NDArray], start: int, stop: int) -> NDArray[np.float32]:
        return float32_rows(values, len(self.schema.slots), start, stop)

    def _category_indices(self, cells: Cells, categories: tuple[str, ...]) -> NDArray[np.float32]:
        texts, known = Texts.of(cells), _categories(categories, self._first_format.decimal)
        return np.array(list(map(known.index, texts.values)), np.float32)[texts.codes]

    def _numbers(self, chunk: Chunk, column: int, name: str) -> NDArray:
        """Where the source has no decimal mark of its own, each text is first tried with training's."""
        cells, own = chunk.column(column), self.number_format
        numbers, bad = self._first_format.parse(cells)
        if len(bad) and self._first_format != own:
            numbers[bad], still_bad = own.parse(cells[bad])
            bad = bad[still_bad]
        if len(bad):
            raise own.number_error(chunk.place(int(bad[0])), name, cells[int(bad[0])], "correct it")
        return numbers


def source_batches(
    source: Source,
    schema: Schema,
    needed: Sequence[int],
    labelled: bool,
    options: ReadOptions,
    breaks: Breaks | None = None,
) -> Iterator[Batch]:
    reader = RowReader(source, schema, needed, options.missing)
    source = reader.source
    by_file = known_file_labels(source, schema, options.target) if labelled else None
    target = None
    if labelled and not by_file:
        target = source.require(options.target or schema.target, "with the labels")
    by_name = by_file and _labels(pl.Series(by_file), schema.labels)
    known = {category for slot in schema.slots for category in slot.categories} | set(schema.labels)
    step = max(BATCH_CELLS // max(len(schema.slots), 1), 1)
    as_text, finder = reader.as_text | ({target} if target is not None else set()), None
    if breaks:
        more = tuple(name for name in (options.group, options.recording) if name)
        for name in more:
            source.require(name, "for the recordings")
        finder = StartFinder(source, replace(breaks, columns=breaks.columns + more), reader.number_format)
        as_text |= finder.as_text
    file, rows_before = None, 0
    for chunk in source.read(as_text):
        if source.is_file:
            refuse_total_caption(chunk, source.names, known)
        values = reader.values(chunk)
        labels = None if target is None else _labels(chunk.column(target), schema.labels)
        starts = finder.starts(chunk) if finder else None
        new_files = [] if chunk.files is None else np.flatnonzero(changed(chunk.files)).tolist()
        for start, stop in pairwise(sorted({*range(0, chunk.size, step), *new_files, chunk.size})):
            if chunk.files is not None and chunk.files[start] != file:
                file, rows_before = chunk.files[start], 0
            yield Batch(
                reader.rows(values, start, stop),
                [by_name[file or 0]] * (stop - start) if by_name else labels and labels[start:stop],
                None if starts is None else starts[slice(*starts.searchsorted([start, stop]))] - start,
                rows_before,
                None if file is None else source.files[file],
            )
            rows_before += stop - start


def _labels(cells: Cells, labels: tuple[str, ...]) -> list[str | None]:
    """As the model spells them, if it knows them."""
    texts = Texts.of(cells)
    spellings = []
    for spelling in map(label_spelling, texts.values):
        index = UNSEEN if spelling is None else lookup(labels, label_key).find(spelling)
        spellings.append(spelling if index == UNSEEN else labels[index])
    return np.array(spellings, object)[texts.codes].tolist()
