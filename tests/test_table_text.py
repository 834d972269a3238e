"""Text files as other countries, loggers and interrupted captures write them."""

import csv

import numpy as np
import pandas as pd
import pytest

from dapgc.errors import DapgcError
from dapgc.model.schema import Kind, Schema, Slot
from dapgc.table import ReadOptions, read_batches, read_table
from dapgc.table.text import blocks
from tests.commands import PENGUINS, run

SPECIES = PENGUINS.parent.parent / "tests" / "format-1" / "species.model"
NAN = np.nan


@pytest.fixture
def save(tmp_path):
    def save(content):
        (tmp_path / "t").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "t"

    return save


def predicted(path, schema, labelled=False):
    batches = read_batches(path, schema, range(len(schema.slots)), labelled=labelled)
    return np.concatenate([batch.rows for batch in batches])


def readings(rows, labels):
    noise = np.random.default_rng(rows).random(rows)
    return "".join(f"{value:.3f},{row * 7 % 10},{labels[row % 2]}\n" for row, value in enumerate(noise))


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", ("да", "нет")),
        ("cp1251", ("норма", "отказ")),
        ("cp1250", ("červený", "žlutý")),
        ("cp1250", ("Kraków", "Łódź")),
        ("shift_jis", ("正常", "異常")),
        ("shift_jis", ("いいえ", "はい")),
        ("cp1252", ("a", "é")),
        ("cp1252", ("café", "thé")),
        ("cp1252", ("Größe", "°C")),
        ("cp1252", ("niña", "niño")),
        ("utf-16", ("да", "нет")),
        ("utf-16-le", ("a", "b")),
        ("utf-8", ("да", "нет")),
        ("utf-8-sig", ("a", "b")),
    ],
)
@pytest.mark.parametrize("rows", [4, 3000])
def test_the_encoding_is_detected_and_reported_unless_it_is_utf_8(encoding, words, rows, save):
    table = read_table(save(("x,y,class\n" + readings(rows, words)).encode(encoding)))
    assert table.schema.labels == words
    assert sum("--encoding" in note for note in table.notes) == (not encoding.startswith("utf-8"))
    table = read_table(save((",".join(words) + ",class\n" + readings(rows, "pq")).encode(encoding)))
    assert tuple(slot.name for slot in table.schema.slots) == words


def test_an_encoding_that_shows_late_is_reported_too(save, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1000)
    table = read_table(save(("x,y,class\n" + readings(2000, "ab") + "1,2,отказ\n").encode("cp1251")))
    assert table.schema.labels == ("a", "b", "отказ")
    assert "Windows-1251" in table.notes[0]


@pytest.mark.parametrize("size", [40, 300, 50_000])
def test_random_bytes_are_not_text(size, save):
    with pytest.raises(DapgcError, match="unknown format"):
        read_table(save(np.random.default_rng(size).bytes(size)))


def test_the_commands_print_the_encoding(save):
    path = save(PENGUINS.read_text().replace("female", "самка").encode("cp1251"))
    for command in ("predict", "eval"):
        assert run(command, SPECIES, path).stderr.startswith("read the text as Windows-1251")
    assert run("predict", SPECIES, path, "--encoding", "cp1251").stderr == ""


def numbers(*names, **fields):
    return Schema(tuple(Slot(name, Kind.NUMBER) for name in names), "class", ("p", "q"), **fields)


@pytest.mark.parametrize("gap", [0, 1, 2])
@pytest.mark.parametrize(
    "write",
    [
        lambda frame, path: frame.to_csv(path, index=False),
        lambda frame, path: frame.to_csv(path, index=False, header=False),
        lambda frame, path: frame.to_csv(path, index=False, sep="\t", lineterminator="\r\n\r\n"),
        lambda frame, path: frame.to_csv(path, index=False, sep=";", quoting=csv.QUOTE_ALL),
        lambda frame, path: frame[["a"]].to_csv(path, index=False),
    ],
)
def test_prediction_keeps_a_row_of_empty_cells(write, gap, tmp_path):
    rows = np.insert([[2.0, 2], [-2, -2]], gap, NAN, axis=0)
    write(pd.DataFrame(rows, columns=["a", "b"]), tmp_path / "t")
    found = np.concatenate([batch.rows for batch in read_batches(tmp_path / "t", numbers("a", "b"), [0])])
    np.testing.assert_array_equal(found[:, 0], rows[:, 0])


def test_prediction_keeps_an_empty_row_of_a_sheet(tmp_path):
    rows = [[NAN, NAN], [2, 2], [NAN, NAN], [-2, -2]]
    pd.DataFrame(rows, columns=["a", "b"]).to_excel(tmp_path / "t.xlsx", index=False, startrow=2)
    np.testing.assert_array_equal(predicted(tmp_path / "t.xlsx", numbers("a", "b")), rows)


def test_a_totals_row_is_refused_above_empty_rows_too(save):
    with pytest.raises(DapgcError, match="line 4 looks like a totals row"):
        predicted(save("day,a\nmon,1\ntue,2\nTotal,3\n,\n,\n"), numbers("a"))


def test_a_semicolon_ends_a_row_only_where_it_separates_nothing(save):
    table = read_table(save("0.1,0.2,rest,0.298;\n0.3,0.1,sway,0.5;\n" * 3), ReadOptions(target="x2"))
    assert [column[:2].tolist() for column in table.columns] == [[0.1, 0.3], [0.2, 0.1], [0.298, 0.5]]
    for content in ("a;class\n1,5;\n2,5;\n", "a;\n1,5;\n2,5;\n"):
        assert predicted(save(content), numbers("a")).tolist() == [[1.5], [2.5]]


CAPTURE = "x,y,class\n" + readings(40, ("sway", "détendu"))
LABEL_FIRST = "class,x,y\n" + "sway,0.5,1.5e3\nrest,0.25,-2\nrest,1,4\n" * 9
CUT_LINES = [
    (CAPTURE, b"0.5", [NAN, NAN]),
    (CAPTURE, b"0.5,1", [0.5, NAN]),
    (CAPTURE, b"0.5,1,", [0.5, 1]),
    (CAPTURE, b"0.5,1,sw", [0.5, 1]),
    (CAPTURE, b'0.5,1,"sw', [0.5, 1]),
    (CAPTURE, "0.5,1,dé".encode()[:-1], [0.5, 1]),
    (CAPTURE.replace("\n", ",\n"), b"0.5,1,sw", [0.5, 1]),
    (CAPTURE.replace(",", "\t").replace("\n", "\r\n"), b"0.5\t1\tsw", [0.5, 1]),
    (LABEL_FIRST, b"rest,0.5,-", [0.5, NAN]),
    (LABEL_FIRST, b"rest,0.5,1.2e", [0.5, NAN]),
    (LABEL_FIRST, b"rest,0.5,1.2E-", [0.5, NAN]),
    (LABEL_FIRST.replace("\n", ";\n"), b"rest,0.5,1.2", [0.5, NAN]),
]


@pytest.mark.parametrize("block_bytes", [50, 2**20])
@pytest.mark.parametrize(("whole", "cut", "row"), CUT_LINES, ids=[repr(case[1]) for case in CUT_LINES])
def test_a_cut_last_line_is_reported_and_only_predicted(whole, cut, row, block_bytes, save, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block_bytes)
    expected, line = read_table(save(whole)), whole.count("\n") + 1
    path = save(whole.encode() + cut)
    table = read_table(path)
    assert table.schema == expected.schema and np.array_equal(table.rows(), expected.rows())
    assert [note.split(":")[0] for note in table.notes] == [f"line {line} is cut off, so it was left out"]
    with pytest.warns(UserWarning, match=f"line {line} is cut off, so it was left out"):
        np.testing.assert_array_equal(predicted(path, table.schema, labelled=True), expected.rows())
    with pytest.warns(UserWarning, match=f"line {line} is cut off, so its last cells are missing"):
        np.testing.assert_array_equal(predicted(path, table.schema), [*expected.rows(), row])


@pytest.mark.parametrize(
    "content",
    [
        CAPTURE + "0.5,1,sway",
        CAPTURE + "0.5,1,new",
        CAPTURE + '0.5,1,"sw"',
        CAPTURE + "0.5,1,sw\r",
        CAPTURE.replace("\n", "\n0.5,1,sw\n", 1) + "0.5,1,sw",
        CAPTURE.replace("\n", " \n") + "0.5,1,sway",
        "x,y,class\n" + readings(40, "-+").rstrip(),
        LABEL_FIRST + "rest,0.5,1",
        LABEL_FIRST + "rest,0.5,NA",
        LABEL_FIRST + "rest,0.5,\nrest,0.5,",
    ],
    ids=range(10),
)
def test_a_whole_last_line_needs_no_line_end(content, save, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 50)
    table = read_table(save(content))
    assert (len(table), table.notes) == (content.count("\n"), ())


def test_only_the_last_line_can_be_cut_off(save):
    with pytest.raises(DapgcError, match="line 42: a quote is never closed"):
        read_table(save(CAPTURE + '0.5,1,"sway\n0.5,1,sway'))
    with pytest.raises(DapgcError, match="line 42 looks like a totals row"):
        read_table(save(CAPTURE + "0.5,1,Total"))


def test_the_commands_report_a_cut_line(save):
    header, first = PENGUINS.read_text().splitlines()[:2]
    done = run("predict", SPECIES, save(f"{header}\n{first[:17]}"))
    assert len(done.stdout.splitlines()) == 2 and "line 2 is cut off" in done.stderr
    done = run("eval", SPECIES, save(f"{header}\n{first}\n{first.replace('Adelie', 'Gen')}"))
    assert "100.0% on 1 row" in done.stdout and "line 3 is cut off" in done.stderr


@pytest.mark.parametrize(
    ("rows", "decimal"),
    [
        ("2.500;1,5;p\n3.100;2;q\n", ","),
        ("2,500;1.5;p\n3,100;2;q\n", "."),
        ("2500;1.5;p\n3100;2;q\n", None),
        ("2500;1;p\n3100;2;q\n", None),
    ],
)
def test_the_model_records_a_decimal_mark_unless_numbers_were_plain(rows, decimal, save):
    table = read_table(save("kg;v;class\n" + rows))
    assert (table.columns[0].tolist(), table.schema.decimal) == ([2500, 3100], decimal)


@pytest.mark.parametrize(
    ("decimal", "content", "expected"),
    [
        (",", "kg;v;class\n2.500;1;p\n3.100;0;q\n", [2500, 3100]),
        (",", "kg;v;class\n2.500;1;p\n900;0;q\n", [2500, 900]),
        (",", "kg\tv\tclass\n2.500\t1\tp\n3.100\t0\tq\n", [2500, 3100]),
        (",", 'kg,v,class\n"2,500",1,p\n3,0,q\n', [2.5, 3]),
        (",", "kg,v,class\n2.500,1,p\n3.250,0,q\n", [2.5, 3.25]),
        (",", "kg;v;class\n2.500;0.5;p\n3.250;0;q\n", [2.5, 3.25]),
        (".", "kg;v;class\n2,500;1;p\n3,100;0;q\n", [2500, 3100]),
        (".", 'kg,v,class\n"2,500",1,p\n900,0,q\n', [2500, 900]),
        (".", "kg;v;class\n2,500;0,5;p\n3,250;0;q\n", [2.5, 3.25]),
    ],
)
def test_the_training_convention_settles_only_what_a_file_leaves_open(decimal, content, expected, save):
    schema, path = numbers("kg", "v", decimal=decimal), save(content)
    assert predicted(path, schema)[:, 0].tolist() == expected
    assert read_table(path, like=schema).columns[0].tolist() == expected


def test_the_training_convention_holds_for_one_column_and_for_text_in_a_sheet(save, tmp_path):
    pd.DataFrame({"kg": ["2.500", 3.125]}).to_excel(tmp_path / "t.xlsx", index=False)
    assert predicted(tmp_path / "t.xlsx", numbers("kg", decimal=",")).tolist() == [[2500], [3.125]]
    assert predicted(save("2.500\n3.100\n"), numbers("kg", decimal=",")).tolist() == [[2500], [3100]]
