"""Seeded property tests: random tables read back exactly, and damaged ones give a table or a clear error."""

import csv
import io
import random

import numpy as np
import pandas as pd
import pytest

from dapgc.errors import DapgcError
from dapgc.model.schema import Kind
from dapgc.table import read_batches, read_table
from dapgc.table.text import blocks
from tests.test_table_forms import FORMS, HEADER, ROWS, SCHEMA, write_workbook

pytestmark = pytest.mark.filterwarnings("ignore:read the text as", "ignore:line .* is cut off")

SPLINTERS = [
    b'"',
    b",",
    b";",
    b"\t",
    b"\n",
    b"\r",
    b" ",
    b"\0",
    b"\xff",
    b"\xc3",
    b"NA",
    b"-",
    b"1e999",
    b".",
    b'""',
]


def damaged(content, draw):
    for _ in range(draw.choice([1, 1, 2, 8])):
        at = draw.randrange(min(len(content), draw.choice([60, len(content)])) + 1)
        until = at + draw.choice([1, 1, 5, 40])
        content = draw.choice(
            [
                content[:at] + draw.choice(SPLINTERS) + content[at:],
                content[:at] + draw.choice(SPLINTERS) + content[until:],
                content[:at] + draw.randbytes(until - at) + content[until:],
                content[:at] + content[until:],
                content[:until] + content[at:],
                content[:at],
            ]
        )
    return content


def check_table_or_clear_error(path):
    try:
        table = read_table(path)
    except DapgcError as error:
        assert str(path) in str(error) and len(str(error).splitlines()) == 1
    else:
        assert 0 <= table.classes.min() <= table.classes.max() < len(table.schema.labels)
        for slot, column in zip(table.schema.slots, table.columns, strict=True):
            assert (column is None) if slot.kind is Kind.IGNORED else len(column) == len(table)
            assert slot.kind is not Kind.CATEGORY or column.max() < len(slot.categories)
    try:
        for batch in read_batches(path, SCHEMA, range(3), labelled=True):
            assert batch.rows.shape == (len(batch.labels), 3)
    except DapgcError as error:
        assert len(str(error).splitlines()) == 1


@pytest.mark.parametrize("seed", range(4))
def test_damaged_text(seed, tmp_path):
    draw = random.Random(seed)
    for _ in range(75):
        (tmp_path / "t").write_bytes(damaged(draw.choice(list(FORMS.values())), draw))
        check_table_or_clear_error(tmp_path / "t")


@pytest.mark.parametrize("kind", ["parquet", "xlsx"])
def test_damaged_binary_files(kind, tmp_path):
    path, draw = tmp_path / "t", random.Random(0)
    if kind == "xlsx":
        write_workbook(path, Data=[HEADER, *ROWS])
    else:
        pd.DataFrame(ROWS, columns=HEADER).to_parquet(path)
    content = path.read_bytes()
    for _ in range(60):
        path.write_bytes(damaged(content, draw))
        check_table_or_clear_error(path)


@pytest.mark.parametrize("seed", range(40))
def test_a_random_table_reads_back_as_written(seed, tmp_path, monkeypatch):
    draw = random.Random(seed)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", draw.choice([150, 700, 2**20]))
    awkward = " ,;|'é\"\n"
    words = [f"w{i}{''.join(draw.choices(awkward, k=3))}z" for i in range(4)]
    makers = [
        lambda: draw.randrange(-9, 300),
        lambda: draw.uniform(-1, 1) * 10.0 ** draw.randrange(-30, 30),
        lambda: draw.choice([None, 1, 2.25]),
    ]
    makers = draw.choices(makers, k=draw.randint(1, 4))
    numbers = [[make() for make in makers] for _ in range(40)]
    texts = [draw.choices(words, k=2) for _ in numbers]
    stream = io.StringIO()
    writer = csv.writer(
        stream,
        delimiter=draw.choice(",;\t|"),
        lineterminator=draw.choice(["\n", "\r\n"]),
        quoting=draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    )
    writer.writerow(["class", "word", *(f"n{i}" for i in range(len(makers)))])
    writer.writerows(a + b for a, b in zip(texts, numbers, strict=True))
    (tmp_path / "t").write_bytes(stream.getvalue().encode())

    table = read_table(tmp_path / "t")
    np.testing.assert_array_equal(np.array(table.columns[1:], float).T, np.array(numbers, float))
    labels, categories = table.schema.labels, table.schema.slots[0].categories
    assert [[labels[a], categories[b]] for a, b in zip(table.classes, table.columns[0], strict=True)] == texts
