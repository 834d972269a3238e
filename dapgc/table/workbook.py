"""Spreadsheets: a sheet becomes a grid of text, which is then read like any other."""

from collections.abc import Collection, Iterator

import fastexcel
import polars as pl

from dapgc.errors import DapgcError
from dapgc.schema import Schema
from dapgc.table.layout import Record, find_layout
from dapgc.table.source import Chunk, Source, blank_rows, frame_chunk, refuse_too_wide
from dapgc.table.spelling import fold, listed, quoted
from dapgc.table.types import ReadOptions

SAMPLE_ROWS = 300


def workbook_source(content: bytes, options: ReadOptions, schema: Schema | None) -> Source:
    try:
        book = fastexcel.read_excel(content)
        grid = _grid(book, _sheet(book, options.sheet))
    except (fastexcel.FastExcelError, pl.exceptions.PolarsError) as error:
        raise DapgcError(
            "unknown format: this is a damaged workbook, or an archive that must be unpacked first"
        ) from error
    filled = ~blank_rows(grid)
    grid, numbers = grid.filter(filled), filled.arg_true() + 1
    sample = grid.head(SAMPLE_ROWS).fill_null("").rows()
    layout = find_layout(list(map(Record, numbers, sample)), options, schema, "row")
    data = numbers >= layout.first_line
    grid, numbers = grid.filter(data), numbers.filter(data)

    def place(row: int) -> str:
        return f"row {numbers[row]}"

    def chunks(as_text: Collection[int]) -> Iterator[Chunk]:
        if grid.height:
            yield frame_chunk(layout.columns_of(grid, place), place)

    return Source(layout.names, chunks, layout.header is not None, notes=layout.notes)


def _sheet(book: fastexcel.ExcelReader, wanted: str | None) -> str:
    """The sheet asked for, or else the only visible one that could hold a table."""
    names = book.sheet_names
    if wanted is not None:
        for name in names:
            if fold(name) == fold(wanted):
                return name
        raise DapgcError(f"no sheet {quoted(wanted)}; the sheets are {listed(names)}")
    if not names:
        raise DapgcError("the workbook has no sheets")
    sheets = [book.load_sheet(name, header_row=None, dtypes="string") for name in names if len(names) > 1]
    tables = [
        sheet.name for sheet in sheets if sheet.visible == "visible" and min(sheet.width, sheet.height) > 1
    ]
    if len(tables) > 1:
        raise DapgcError(f"several sheets hold tables ({listed(tables)}); choose one with --sheet")
    return (tables or names)[0]


def _grid(book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    """fastexcel rounds a number to nine decimals when it makes text, so fractions are spelled afresh."""
    text = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
    refuse_too_wide(text.width)
    numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    return pl.DataFrame(
        [
            cells.zip_with(
                (cells.cast(pl.Float64, strict=False) == exact).fill_null(True), exact.cast(pl.String)
            )
            for cells, exact in zip(text, numbers, strict=True)
        ]
    )
