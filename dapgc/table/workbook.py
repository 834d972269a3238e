"""Spreadsheets: a sheet becomes a grid of text, which is then read like any other."""

import fastexcel
import numpy as np
import polars as pl

from dapgc.errors import DapgcError
from dapgc.model.schema import Schema
from dapgc.table.source import Source, blank_rows, refuse_too_wide
from dapgc.table.spelling import fold, listed, quoted
from dapgc.table.text.captures import capture_area
from dapgc.table.text.header import SampleRow, find_area
from dapgc.table.text.numbers import infer_decimal
from dapgc.table.types import ReadOptions

SAMPLE_ROWS = 300


def workbook_source(content: bytes, options: ReadOptions, schema: Schema | None, predicting: bool) -> Source:
    try:
        book = fastexcel.read_excel(content)
        name = _sheet(book, options.sheet)
        grid, decimal = _grid(book, name, options.decimal, schema)
    except (fastexcel.FastExcelError, pl.exceptions.PolarsError) as error:
        raise DapgcError(
            "unknown format: this is a damaged workbook, or an archive that must be unpacked first"
        ) from error
    filled, numbers = ~blank_rows(grid).to_numpy(), np.arange(grid.height) + 1
    sample = grid.filter(filled).head(SAMPLE_ROWS).fill_null("").rows()
    area = (capture_area if options.stream else find_area)(
        list(map(SampleRow, numbers[filled], sample)), options, schema, "row"
    )
    grid = grid.with_columns(_durations(book, name, grid, area.first_line - 1))
    is_row = (numbers >= area.first_line) & (filled | area.keeps_blank_rows(predicting))
    chunks = [area.chunk(grid, lambda: numbers, is_row)] if is_row.any() else []
    return area.source(lambda _: iter(chunks), decimal)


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


def _durations(book: fastexcel.ExcelReader, name: str, grid: pl.DataFrame, above: int) -> list[pl.Series]:
    """As text they are dates near the start of Excel's calendar, like times of day. Their type differs."""
    if not any(cells.head(above + SAMPLE_ROWS).str.contains(r"^(1899|190\d)-").any() for cells in grid):
        return []
    sheet = book.load_sheet(name, header_row=None, skip_rows=above)
    exact = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="duration").to_polars()
    return [exact[:, column.index] for column in sheet.selected_columns if column.dtype == "duration"]


def _grid(
    book: fastexcel.ExcelReader, name: str, decimal: str | None, schema: Schema | None
) -> tuple[pl.DataFrame, str | None]:
    """The cells as text, and the decimal mark of numbers that were typed as text."""
    text, numbers, truths = (
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
        for dtype in ("string", "float", "boolean")
    )
    refuse_too_wide(text.width)
    # Text such as "1.096" converts to a float, but only a real number or boolean converts to a boolean.
    real = [cells.is_not_null() for cells in truths]
    typed = (c.filter(~r).drop_nulls().head(SAMPLE_ROWS).to_list() for c, r in zip(text, real, strict=True))
    decimal = decimal or infer_decimal(typed, "\t", schema.decimal if schema else None)
    columns = []
    for cells, exact, is_real in zip(text, numbers, real, strict=True):
        # fastexcel rounds to nine decimals when it makes text.
        respell = is_real & ~cells.is_in(["true", "false"]) & exact.is_not_null()
        spelled = exact.cast(pl.String).str.strip_suffix(".0").str.replace(".", decimal or ".", literal=True)
        columns.append(spelled.zip_with(respell.fill_null(False), cells))
    return pl.DataFrame(columns), decimal
