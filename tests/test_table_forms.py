"""However a table was saved, it reads as the clean one does, for training and for prediction."""

import bz2
import csv
import gzip
import io
import lzma
import os
import subprocess
import sys
import threading
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from msgspec.structs import replace

from dapgc.model.schema import Kind, Schema, Slot
from dapgc.table import ReadOptions, read_batches, read_table, rows_from_arrays, table_from_arrays
from dapgc.table.text import blocks

pytestmark = pytest.mark.filterwarnings("ignore:read the text as")

HEADER = ["temp °C", "count", "city", "class"]
CITIES = ["Köln", "Oslo, Norway", 'Zürich "old"']
LABELS = ["hot", "très froid"]
RANDOM = np.random.default_rng(0)
TEMPS = [None if row % 9 == 4 else round(RANDOM.uniform(-50, 3000), 2) for row in range(40)]
COUNTS = RANDOM.integers(0, 3000, 40).tolist()
CITY_CODES = [None if row % 11 == 7 else row % 3 for row in range(40)]
CLASSES = RANDOM.integers(0, 2, 40).tolist()
ROWS = [
    [temp, count, None if city is None else CITIES[city], LABELS[label]]
    for temp, count, city, label in zip(TEMPS, COUNTS, CITY_CODES, CLASSES, strict=True)
]
SLOTS = (Slot("temp °C", Kind.NUMBER), Slot("count", Kind.NUMBER), Slot("city", Kind.CATEGORY, tuple(CITIES)))
SCHEMA = Schema(SLOTS, "class", tuple(LABELS))
RAW = np.array([TEMPS, COUNTS, CITY_CODES], float).T.astype(np.float32)


def text(number=str, missing="", rows=ROWS, header=HEADER, **dialect):
    def cell(value):
        return missing if value is None else value if isinstance(value, str) else number(value)

    stream = io.StringIO()
    writer = csv.writer(stream, **{"lineterminator": "\n", **dialect})
    writer.writerows([header] * bool(header) + [list(map(cell, row)) for row in rows])
    return stream.getvalue()


def european(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


def after_line(lines, extra):
    parts = CLEAN.splitlines(keepends=True)
    return "".join([*parts[:lines], extra, *parts[lines:]])


CLEAN = text()
TEXT_FORMS = {
    "clean": CLEAN,
    "semicolons": text(delimiter=";"),
    "decimal commas": text(lambda value: str(value).replace(".", ","), delimiter=";"),
    "quoted decimal commas": text(lambda value: str(value).replace(".", ",")),
    "thousands points": text(european, delimiter=";"),
    "thousands spaces": text(lambda value: european(value).replace(".", "\xa0"), delimiter=";"),
    "thousands commas": text("{:,}".format),
    "exponents": text("{:.8e}".format),
    "minus signs": text(lambda value: str(value).replace("-", "\u2212")),
    "tabs": text(delimiter="\t"),
    "bars": text(delimiter="|"),
    "spaces": text(missing="NA", delimiter=" "),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "Windows line ends": text(lineterminator="\r\n"),
    "old Mac line ends": text(lineterminator="\r"),
    "doubled returns": text(lineterminator="\r\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 9),
    "no last line end": CLEAN.rstrip(),
    "blank rows": "\n" + after_line(5, "\n  \n") + "\n\n",
    "separator rows": after_line(1, ",,,\n") + ",,,\n,,,\n",
    "title": "Readings for 2024\n\n" + CLEAN,
    "padded title": "Readings,,,\n,,,\n" + CLEAN,
    "title with commas": "Readings, by city, 2024\n" + CLEAN,
    "export details": "Exported by,logger\nRows,40\n\n" + CLEAN,
    "comments": "# made by a logger\n# version 2\n" + CLEAN,
    "group names": "weather,weather,place,place\n" + CLEAN,
    "separator line": "sep=;\n" + text(delimiter=";"),
    "semicolons that end the rows": text(lineterminator=";\n"),
    "semicolons that end all but the header": text(delimiter="\t", lineterminator=";\r\n").replace(
        ";", "", 1
    ),
    "a semicolon for the last line end": text(lineterminator=";\n").rstrip(),
    "trailing separator": text(lineterminator=",\n"),
    "trailing separator in the header": CLEAN.replace("\n", ",\n", 1),
    "trailing separator in the rows": text(lineterminator=",\n").replace(",\n", "\n", 1),
    "spaces around values": text(delimiter=";").replace(";", " ; ").replace("\n", " \n"),
    "3.0 for 3": text(lambda value: str(float(value))),
    "separate accents": unicodedata.normalize("NFD", CLEAN),
    "two files joined": after_line(20, ",".join(HEADER) + "\n"),
    "row names from write.csv": text(rows=[[i, *row] for i, row in enumerate(ROWS, 1)], header=["", *HEADER]),
    "row names from write.table": text(rows=[[f"r{i}", *row] for i, row in enumerate(ROWS)]),
    **{f"missing as {mark}": text(missing=mark) for mark in ("NA", "n/a", "?", "NaN", "#N/A", "NULL")},
}
FORMS = {
    **{name: content.encode() for name, content in TEXT_FORMS.items()},
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")},
    "gzip": gzip.compress(CLEAN.encode()),
    "gzipped UTF-16": gzip.compress(text(delimiter="\t", lineterminator="\r\n").encode("utf-16")),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


def assert_clean_table(table):
    assert replace(table.schema, decimal=None) == SCHEMA
    np.testing.assert_array_equal(table.rows(), RAW)
    assert table.classes.tolist() == CLASSES


def assert_clean_rows(path, labelled=True):
    batches = list(read_batches(path, SCHEMA, range(3), labelled=labelled))
    np.testing.assert_array_equal(np.concatenate([batch.rows for batch in batches]), RAW)
    if labelled:
        assert [label for batch in batches for label in batch.labels] == [row[-1] for row in ROWS]


def assert_clean_file(path):
    assert_clean_table(read_table(path))
    assert_clean_rows(path)


@pytest.mark.parametrize("form", FORMS)
def test_a_text_file_reads_as_the_clean_one(form, tmp_path, monkeypatch):
    path = tmp_path / "data [1].csv"
    path.write_bytes(FORMS[form])
    assert_clean_file(path)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 401)
    assert_clean_file(path)


@pytest.mark.parametrize("block_bytes", [7, 64, 333])
def test_line_breaks_in_cells_survive_any_block_boundary(block_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block_bytes)
    rows = [[f'note {i}\n\n"a", b\n', *row] for i, row in enumerate(ROWS)]
    (tmp_path / "t").write_bytes(text(rows=rows, header=["a\nnote", *HEADER], lineterminator="\r\n").encode())
    assert_clean_rows(tmp_path / "t")


def test_another_encoding_can_be_named(tmp_path):
    (tmp_path / "t").write_bytes("x,class\n1,да\n2,нет\n".encode("cp1251"))
    assert read_table(tmp_path / "t", ReadOptions(encoding="cp1251")).schema.labels == ("да", "нет")


def test_parquet(tmp_path):
    pd.DataFrame(ROWS, columns=HEADER, index=COUNTS).to_parquet(tmp_path / "t", row_group_size=7)
    assert_clean_file(tmp_path / "t")


def write_workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return path


def test_a_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    rows = [[], ["Readings"], [], HEADER, *ROWS[:9], [], *ROWS[9:]]
    assert_clean_file(write_workbook(tmp_path / "t.xlsx", About=[["See the next sheet"]], Data=rows))


def test_a_workbook_whose_numbers_are_partly_text(tmp_path):
    rows = [
        [european(v) if i % 2 and isinstance(v, int | float) else v for v in row]
        for i, row in enumerate(ROWS)
    ]
    assert_clean_file(write_workbook(tmp_path / "t.xlsx", Data=[HEADER, *rows]))


def test_a_workbook_keeps_small_numbers_and_spelled_labels(tmp_path):
    rows = [["x", "class"], [1.2345678e-12, "01"], [3e37, 1], [0.1, "NA"]]
    table = read_table(write_workbook(tmp_path / "t.xlsx", Data=rows))
    assert table.columns[0].tolist() == [1.2345678e-12, 3e37, 0.1]
    assert table.schema.labels == ("01", "1", "NA")


def test_a_sheet_must_be_chosen_among_several_tables(tmp_path):
    path = write_workbook(tmp_path / "t.xlsx", Old=[["a", "b"], [1, 2]], New=[HEADER, *ROWS])
    with pytest.raises(ValueError, match=r"'Old', 'New'.*--sheet"):
        read_table(path)
    assert_clean_table(read_table(path, ReadOptions(sheet="new")))


def test_standard_input():
    script = "from dapgc.table import read_table; print(read_table('-').classes.tolist())"
    result = subprocess.run(
        [sys.executable, "-c", script], input=FORMS["gzip"], capture_output=True, check=True
    )
    assert result.stdout.decode().strip() == str(CLASSES)


def test_a_named_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[FORMS["clean"]], daemon=True).start()
    assert_clean_table(read_table(tmp_path / "pipe"))


def test_a_file_without_a_header(tmp_path):
    (tmp_path / "t").write_text(text(header=None))
    table = read_table(tmp_path / "t")
    assert [slot.name for slot in table.schema.slots] == ["x0", "x1", "x2"]
    np.testing.assert_array_equal(table.rows(), RAW)
    np.testing.assert_array_equal(next(read_batches(tmp_path / "t", table.schema, range(3))).rows, RAW)
    assert_clean_rows(tmp_path / "t")
    (tmp_path / "t").write_text(text(header=None, rows=[row[:-1] for row in ROWS]))
    assert_clean_rows(tmp_path / "t", labelled=False)


def test_prediction_ignores_order_case_and_extra_columns(tmp_path):
    rows = [[*row[::-1], "?!" if i % 2 else i] for i, row in enumerate(ROWS)]
    (tmp_path / "t").write_text(text(rows=rows, header=[*(name.upper() for name in HEADER[::-1]), "extra"]))
    assert_clean_rows(tmp_path / "t")


FRAMES = {
    "pandas": lambda: pd.DataFrame(ROWS, columns=HEADER),
    "pandas objects": lambda: pd.DataFrame(ROWS, columns=HEADER, dtype=object),
    "pandas nullable": lambda: pd.DataFrame(ROWS, columns=HEADER).convert_dtypes(),
    "pandas arrow": lambda: pd.read_csv(io.StringIO(CLEAN), dtype_backend="pyarrow"),
    "pandas text": lambda: pd.read_csv(io.StringIO(CLEAN), dtype=str, keep_default_na=False),
    "pandas categories": lambda: pd.DataFrame(ROWS, columns=HEADER).astype({"city": "category"}),
    "polars": lambda: pl.DataFrame(ROWS, HEADER, orient="row"),
    "polars enum": lambda: pl.DataFrame(ROWS, HEADER, orient="row").cast({"class": pl.Enum(LABELS[::-1])}),
    "records": lambda: [dict(zip(HEADER, row, strict=True)) for row in ROWS],
}


@pytest.mark.parametrize("form", FRAMES)
def test_a_frame_reads_as_its_file(form):
    frame = FRAMES[form]()
    assert_clean_table(table_from_arrays(frame, "class"))
    np.testing.assert_array_equal(rows_from_arrays(frame, SCHEMA, range(3)), RAW)


@pytest.mark.parametrize("wrap", [list, lambda rows: np.array(rows, object), pd.DataFrame])
def test_rows_without_names_are_taken_in_order(wrap):
    X, y = wrap([row[:-1] for row in ROWS]), [row[-1] for row in ROWS]
    np.testing.assert_array_equal(table_from_arrays(X, y).rows(), RAW)
    assert_clean_table(table_from_arrays(X, y, like=SCHEMA))
    np.testing.assert_array_equal(rows_from_arrays(X, SCHEMA, range(3)), RAW)
