"""What each column is taken to be, and which tables are refused."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

from dapgc.errors import DapgcError
from dapgc.limits import MAX_CATEGORIES, MAX_CLASSES, MAX_COLUMNS
from dapgc.model.schema import UNSEEN, Kind, Schema, Slot
from dapgc.table import ReadOptions, read_batches, read_table, rows_from_arrays, table_from_arrays
from dapgc.table.text import blocks

N = 120
RANDOM = np.random.default_rng(1)
NOISE = RANDOM.normal(size=N).round(2).tolist()
SORTED_CLASSES = ["a"] * (N // 2) + ["b"] * (N // 2)
MIXED_CLASSES = np.random.default_rng(2).permutation(SORTED_CLASSES).tolist()
SIZES = RANDOM.integers(10, 99, N).tolist()


@pytest.fixture
def save(tmp_path):
    def save(content):
        if isinstance(content, dict):
            spelled = {name: list(map(str, cells)) for name, cells in content.items()}
            content = pd.DataFrame(spelled).to_csv(index=False)
        (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "t.csv"

    return save


@pytest.fixture
def read(save):
    return lambda content, like=None, **options: read_table(save(content), ReadOptions(**options), like)


def around(name, cells):
    return {name: cells, "noise": NOISE, "class": MIXED_CLASSES}


def cycle(*values):
    return [values[row % len(values)] for row in range(N)]


def with_cell(cells, row, value):
    return [*cells[:row], value, *cells[row + 1 :]]


COLUMNS = [
    ("n", range(1, N + 1), "ignored (row number)"),
    ("n", RANDOM.permutation(N) + 500, "ignored (row number)"),
    ("n", np.sort(RANDOM.choice(150, N, replace=False)), "ignored (row number)"),
    ("n", [*range(60), *range(60)], "ignored (row number)"),
    ("PatientId", RANDOM.integers(10**6, 10**7, N), "ignored (id)"),
    ("Unnamed: 0", np.arange(N) * 3, "ignored (id)"),
    ("code", [f"S-{row}" for row in range(N)], "ignored (id)"),
    ("story", [f"seen near pier {row}" for row in range(N)], "ignored (free text)"),
    ("when", [f"2024-03-{row // 10 + 1:02} 10:00:00" for row in range(N)], "ignored (timestamp)"),
    ("when", cycle("31/01/2024", "1/2/2024"), "ignored (timestamp)"),
    ("when", cycle("31 Jan 2024", "1 Feb 2024"), "ignored (timestamp)"),
    ("when", 1_700_000_000 + 61 * np.arange(N), "ignored (timestamp)"),
    ("time_ms", 250 * np.arange(N), "ignored (timestamp)"),
    ("start date", cycle(45321, 45400), "ignored (timestamp)"),
    ("spare", cycle("", "NA"), "ignored (empty)"),
    ("odometer", np.cumsum(RANDOM.integers(1, 9, N)), "number"),
    ("volts", np.arange(N) / 4, "number"),
    ("dose", 5 * np.arange(N), "number"),
    ("age", sorted(SIZES), "number"),
    ("hour", cycle(*range(12)), "number"),
    ("income", RANDOM.choice(10**6, N, replace=False), "number"),
    ("heat index", SIZES, "number"),
    ("reaction time", sorted(SIZES), "number"),
    ("time", SIZES, "number"),
    ("valid", SIZES, "number"),
    ("store_id", cycle(1, 2, 3), "number"),
    ("constant", cycle(0), "number"),
    ("flag", cycle("TRUE", "false", ""), "number, 40 missing"),
    ("x", cycle(1.5, "None", "-nan"), "number, 80 missing"),
    ("doors", cycle(2, 3, 4, "5more"), "category (4 values)"),
    ("term", cycle("36 months", "60 months"), "category (2 values)"),
    ("loan", cycle("none", "bank", "?"), "category (2 values), 40 missing"),
    ("seat", cycle(*(f"A{seat}" for seat in range(20))), "category (20 values)"),
    ("version", cycle("1.0.0", "1.2.0"), "category (2 values)"),
    ("genotype", cycle("AA", "Aa", "aa"), "category (3 values)"),
]


@pytest.mark.parametrize(("name", "cells", "reading"), COLUMNS, ids=[f"{c[0]}: {c[2]}" for c in COLUMNS])
def test_how_a_column_is_read(name, cells, reading, read):
    table = read(around(name, cells))
    assert table.readings == (reading, "number")
    assert (table.columns[0] is None) == reading.startswith("ignored")
    assert table_from_arrays(pd.DataFrame(around(name, list(cells))), "class").schema == table.schema


def test_options_override_the_reading(read):
    columns = {"id": range(N), "zip": cycle("02134", "10.0", "9"), "w": SIZES, "site": cycle("n", "m")}
    table = read(
        {**columns, "noise": NOISE, "class": SORTED_CLASSES},
        numeric=("ID",),
        categorical=("zip",),
        weight="w",
        group="site",
        drop=("noise",),
    )
    assert [slot.kind for slot in table.schema.slots] == [Kind.NUMBER, Kind.CATEGORY, *[Kind.IGNORED] * 3]
    assert table.schema.slots[1].categories == ("9", "10", "02134")
    assert (table.weights.tolist(), table.groups.tolist()) == (SIZES, cycle(1, 0))
    frame = pd.DataFrame({"zip": [2134, 10.0, 7]})
    assert rows_from_arrays(frame, table.schema, [1])[:, 1].tolist() == [2, 1, UNSEEN]


def test_a_further_missing_mark(read):
    table = read(around("x", with_cell(SIZES, 3, "Err")), missing=("err",))
    assert np.flatnonzero(np.isnan(table.columns[0])).tolist() == [3]


def test_a_column_that_turns_out_to_be_text_keeps_its_spelling(read, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 4000)
    table = read({"code": ["007"] * 1500 + ["B"] * 1500, "class": ["a", "b"] * 1500})
    assert table.schema.slots[0].categories == ("007", "B")
    assert table.columns[0].tolist() == [0] * 1500 + [1] * 1500


@pytest.mark.parametrize(
    "labels", [("-1", "2", "10"), ("01", "1"), ("?", "NA", "NaN", "None"), ('3" pipe', "??/", "a\nb")]
)
def test_labels_stay_as_spelled_in_a_fixed_order(labels, read):
    columns = {"x": NOISE, "class": cycle(*labels[::-1])}
    for table in (read(columns), table_from_arrays(pl.DataFrame(columns), "class")):
        assert table.schema.labels == labels
        assert [labels[index] for index in table.classes] == columns["class"]


def test_text_that_starts_like_a_compressed_stream(read):
    assert read("class,x\nx^2,1\nx^3,2\n").schema.labels == ("x^2", "x^3")


def test_a_bare_quote_in_a_cell_is_text(read):
    assert read('x,class\n1,3" pipe\n2,5" pipe\n3,rod\n').schema.labels == ('3" pipe', '5" pipe', "rod")


def test_rows_without_a_label_are_counted_and_left_out(read):
    table = read("x,kind,class\n1,p,a\n2,q,\n3,r,b\n4,q, \n")
    assert table.rows().tolist() == [[1, 0], [3, 1]]
    assert table.notes == ("left out 2 rows with an empty label, first at line 3",)


def test_spellings_that_differ_by_case_or_spaces_are_merged_and_reported(read):
    table = read(
        {
            "city": cycle("New York", "new  york", "Rome", "New York ", "Rome"),
            "class": cycle("Yes", "yes", "Yes", "No"),
        }
    )
    assert (table.schema.slots[0].categories, table.schema.labels) == (("New York", "Rome"), ("No", "Yes"))
    assert table.classes.tolist() == cycle(1, 1, 1, 0)
    assert "'yes' as 'Yes'" in table.notes[0] and "'new  york' as 'New York'" in table.notes[1]


def test_labels_that_differ_by_a_zero_fraction_are_reported(read):
    table = read({"x": NOISE, "class": cycle("1", "1.0")})
    assert table.notes == ("the labels '1' and '1.0' are different classes",)


def test_text_columns_of_any_length_lose_their_outer_spaces():
    for rows in (4, 4000):
        table = table_from_arrays([[" p"], ["q"], ["p "], [None]] * (rows // 4), [0, 1] * (rows // 2))
        assert table.schema.slots[0].categories == ("p", "q")
        assert table.columns[0].tolist() == [0, 1, 0, -1] * (rows // 4)


def test_a_final_period_or_wide_letters_make_no_new_class(read):
    table = read({"x": NOISE, "class": cycle("low", "low", "low.", "\uff4cow", "high")})
    assert (table.schema.labels, table.classes.tolist()) == (("high", "low"), cycle(1, 1, 1, 1, 0))
    assert "'low.' as 'low'" in table.notes[0]


def test_labels_can_be_told_apart_by_case(read):
    assert read({"x": NOISE, "class": cycle("a", "A")}, keep_case=True).schema.labels == ("A", "a")


@pytest.mark.parametrize(
    ("columns", "target"),
    [
        ({"LABEL": SORTED_CLASSES, "x": cycle(0, 1)}, "LABEL"),
        ({"x": NOISE, "kind": SORTED_CLASSES}, "kind"),
        ({"x": NOISE, "grade": cycle(3, 4, 8)}, "grade"),
    ],
)
def test_the_default_target(columns, target, read):
    assert read(columns).schema.target == target


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("0,1,2,3\n" + "5,1,4,0\n7,2,2,1\n" * 3, ["0", "1", "2"], 6),
        ("0,1,2,class\n" + "5,1,4,0\n7,2,2,1\n" * 3, ["0", "1", "2"], 6),
        ("400,410,420,fruit\n" + "0.5,0.1,0.4,fig\n0.7,0.2,0.2,plum\n" * 3, ["400", "410", "420"], 6),
        ("1,2,3,fig\n" + "5,1,4,fig\n7,2,2,plum\n" * 3, ["x0", "x1", "x2"], 7),
        ("5,1,4,0\n7,2,2,1\n" * 3, ["x0", "x1", "x2"], 6),
        ("0,1,2\n" + "0,0,2\n1,1,0\n" * 3, ["x0", "x1"], 7),
        ("?,?,4,fig\n" + "5,1,4,fig\n7,2,2,plum\n" * 3, ["x0", "x1", "x2"], 7),
        (",,,fig\n" + "5,1,4,fig\n7,2,2,plum\n" * 3, ["x0", "x1", "x2"], 7),
        ("cap,odor,y\n" + "flat,foul,y\nbell,mild,n\n" * 3, ["cap", "odor"], 6),
        ("flat,foul,y\nbell,mild,n\n" * 3, ["x0", "x1"], 6),
        ("# a,b,y\n" + "1,2,0\n3,4,1\n" * 3, ["a", "b"], 6),
        ("  1.5   20  0\n 12.5    3  1\n" * 3, ["x0", "x1"], 6),
        ("x,X,y\n" + "1,2,0\n3,4,1\n" * 3, ["x", "X"], 6),
        ("Survey, 2024\ncap,odor,y\n" + "flat,foul,y\nbell,mild,n\n" * 3, ["cap", "odor"], 6),
    ],
)
def test_whether_the_first_row_is_a_header(content, names, rows, read):
    table = read(content)
    assert ([slot.name for slot in table.schema.slots], len(table)) == (names, rows)


BODY = "".join(
    f"{size},{noise},{label}\n" for size, noise, label in zip(SIZES, NOISE, SORTED_CLASSES, strict=True)
)
TABLE = "size,noise,class\n" + BODY
REFUSALS = [
    ("", {}, "the file is empty"),
    (" \n,,\n", {}, "the file is empty"),
    ("size,noise,class\n", {}, "a header but no rows"),
    ("x,class\n1,a\n2,a\n", {}, "only one class, 'a'"),
    ("x,class\n1,\n2,\n", {}, "empty in every row"),
    ("class\na\nb\n", {}, "only one column"),
    (TABLE, {"target": "noise"}, "'noise' is continuous"),
    (TABLE, {"target": "size"}, "'size' is continuous"),
    (TABLE, {"target": "clas"}, "did you mean 'class'?"),
    (TABLE, {"drop": ("weight",)}, "no column 'weight' for --drop; the columns are 'size', 'noise', 'class'"),
    (TABLE, {"target": "class", "drop": ("class",)}, "both --target and --drop"),
    (TABLE, {"weight": "noise"}, "a weight must be a number, zero or more"),
    (TABLE, {"missing": ("-999",)}, "--missing takes words"),
    (TABLE, {"encoding": "zip"}, "give its --encoding"),
    ({"kind": SORTED_CLASSES, "x": NOISE}, {}, "candidates are 'kind'"),
    ({"kind": SORTED_CLASSES, "port": cycle("S", "C", "")}, {}, "candidates are 'kind'"),
    ({"x": NOISE, "label": SORTED_CLASSES, "Class": SORTED_CLASSES}, {}, "--target: 'label', 'Class'"),
    ({"x": NOISE, "class": cycle("a", "A")}, {}, "differ only by letter case"),
    ({"x": NOISE, "class": [f"n{row}" for row in range(N)]}, {}, "looks like an id"),
    ({"id": range(N), "class": SORTED_CLASSES}, {}, "no column is left to learn from: 'id' (id)"),
    ("x,x,class\n1,2,a\n3,4,b\n", {}, "columns 1 and 2 have the duplicate name 'x'"),
    (around("x", with_cell(SIZES, 0, "ERR")), {}, "line 2, column 'x': 'ERR' is not a number"),
    (around("x", with_cell(SIZES, 77, "1O")), {}, "line 79, column 'x': '1O' is not a number"),
    (around("x", with_cell(NOISE, 5, "1,5")), {}, "line 7, column 'x': '1,5' is not a number where"),
    (around("x", with_cell(SIZES, 9, "TRUE")), {}, "line 11, column 'x': 'TRUE'"),
    (around("x", [f"E{row}" for row in range(30)] + NOISE[30:]), {}, "line 2, column 'x': 'E0'"),
    ("a,b,c,d,class\n" + "1,2,3,4,p\n4,3,2,1,q\n" * 3 + "9,,,,Total\n", {}, "line 8 looks like a totals row"),
    (around("x", ["failed"] * 50 + SIZES[50:]), {}, "line 2, column 'x': 'failed'"),
    (around("x", [f"{size} kg" for size in SIZES]), {}, f"line 2, column 'x': '{SIZES[0]} kg'"),
    (around("x", [f"${size}" for size in SIZES]), {}, f"line 2, column 'x': '${SIZES[0]}'"),
    ('note,x,class\n"a\nb",1,p\n\nc,2,q\nd,oops,p\ne,3,q\n', {}, "line 6, column 'x': 'oops'"),
    ('x,class\n"1,234",a\n5,b\n', {}, "'1,234' could be 1234 or have three decimals"),
    ("x;class\n1.234;a\n5;b\n", {}, "'1.234' could be 1234 or have three decimals"),
    (TABLE.replace("\n", "\nmm,V,\n", 1), {}, "line 2 looks like a row of units"),
    (TABLE.replace("\n", "\nmm,,\n", 1), {}, "line 2, column 'size': 'mm'"),
    (TABLE + "Total,3.5,\n", {}, "line 122 looks like a totals row"),
    (TABLE + "1,3.5,Total\n", {}, "line 122 looks like a totals row"),
    (TABLE + f"{sum(SIZES)},,\n", {}, "line 122 looks like a totals row"),
    (TABLE + "1,a\n" + BODY, {}, "line 122 has 2 fields where other rows have 3"),
    (TABLE + "1,2,5,a\n", {}, "line 122 has 4 fields"),
    (TABLE + '1,2,"a\n' + BODY, {}, "line 122: a quote is never closed"),
    (TABLE + '1,2,"a\n3,4,"b\n', {}, "line 122: a quote is misplaced"),
    ("size,class\n" + BODY, {}, "the header names 2 columns, but most rows have 3"),
    ("a,size,noise,class\n" + BODY, {}, "the header names 4 columns, but most rows have 3"),
    ("% credit\n@relation credit\n\n@attribute x numeric\n@data\n1\n", {}, "this is ARFF"),
    ('[{"x": 1, "class": "a"}]', {}, "this is JSON"),
    (RANDOM.bytes(3000), {}, "unknown format"),
    (b"PK\x03\x04 not a workbook", {}, "unknown format"),
    (b"PAR1 cut short", {}, "cannot read this as Parquet"),
    (b"\x1f\x8b\x08\x00\x00", {}, "damaged or cut short"),
    ("x," * MAX_COLUMNS + "class\n", {}, f"limit of {MAX_COLUMNS:,}"),
    ("x,class\n" + "".join(f"1,c{i}\n" for i in range(MAX_CLASSES + 1)) * 2, {}, f"limit of {MAX_CLASSES:,}"),
    (
        "x,class\n" + "".join(f"c{i},{i % 2}\n" for i in range(MAX_CATEGORIES + 1)) * 6,
        {},
        f"limit of {MAX_CATEGORIES:,}",
    ),
]


@pytest.mark.parametrize(("content", "options", "message"), REFUSALS, ids=[case[2] for case in REFUSALS])
def test_a_refusal_names_the_cause(content, options, message, read):
    with pytest.raises(DapgcError, match=re.escape(message)) as refusal:
        read(content, **options)
    assert "t.csv" in str(refusal.value) and "\n" not in str(refusal.value)


def test_a_bad_cell_far_down_is_found_by_line(read, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 5000)
    with pytest.raises(DapgcError, match="line 2404, column 'noise': 'x'"):
        read("Title\n\n" + TABLE + BODY * 19 + "1,x,a\n" + BODY)


def test_a_path_that_cannot_be_read(tmp_path):
    for path in (tmp_path, tmp_path / "absent.csv"):
        with pytest.raises(DapgcError, match="cannot read"):
            read_table(path)


def test_the_decimal_mark_settles_a_doubt(read):
    assert read("x;class\n1.234;a\n5;b\n", decimal=",").columns[0].tolist() == [1234, 5]
    assert read("x;class\n1.234;a\n5;b\n", decimal=".").columns[0].tolist() == [1.234, 5]


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([0, 255], np.uint8),
        ([-1, 3.0], np.int16),
        ([1_700_000_001, 5], np.int32),
        ([0.5, float("inf")], np.float32),
        ([1e-7, 9e-7], np.float64),
        ([1e30, 1e38], np.float64),
        ([1e300, 2**40 + 1], np.float64),
    ],
)
def test_numbers_are_kept_exactly_in_the_narrowest_type(values, dtype, read):
    for table in (read({"x": values, "class": "ab"}), table_from_arrays(np.array([values]).T, ["a", "b"])):
        assert (table.columns[0].tolist(), table.columns[0].dtype) == (values, dtype)


def test_a_number_reaches_one_float32_by_every_route(save):
    # The first two round differently if they skip float64.
    for spelled in (["1.00000005960464477539062500000001", "0.1"], [str(2**60 + 2**36 + 1), "1"]):
        expected = np.array([[float(text)] for text in spelled]).astype(np.float32)
        array = np.array([[int(text) if text.isdigit() else float(text)] for text in spelled])
        path = save({"x0": spelled, "class": "ab"})
        table = read_table(path)
        for rows in (
            table.rows(),
            next(read_batches(path, table.schema, [0])).rows,
            table_from_arrays(array, ["a", "b"]).rows(),
            rows_from_arrays(array, table.schema, [0]),
            rows_from_arrays(pd.DataFrame({"x0": array[:, 0]}), table.schema, [0]),
        ):
            np.testing.assert_array_equal(rows, expected)


MODEL = Schema(
    (
        Slot("size", Kind.NUMBER, exponent=-2),
        Slot("colour", Kind.CATEGORY, ("red", "blue")),
        Slot("id", Kind.IGNORED),
    ),
    "class",
    ("no", "yes", "1"),
)


def predicted(path, needed=(0, 1)):
    return np.concatenate([batch.rows[:, needed] for batch in read_batches(path, MODEL, needed)])


def test_an_unknown_category_is_never_the_first(save):
    rows = predicted(save({"size": range(6), "colour": ["", "green", "-1", "0.5", "0", " BLUE"]}))
    np.testing.assert_array_equal(rows[:, 1], [np.nan, UNSEEN, UNSEEN, UNSEEN, UNSEEN, 1])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("size\n\n1.5\n\n2\n\n\n", [np.nan, 1.5, np.nan, 2]),
        ('size\n1\n""\n', [1, np.nan]),
        ("size\n1,5\n2,5\n", [1.5, 2.5]),
        ("size,colour\n1,red\nNA,NA\n", [1, np.nan]),
        ("colour,size\nred,inf\n", [np.inf]),
        ("4,red,7\n", [4]),
    ],
)
def test_short_files_give_one_row_for_each_input_row(content, expected, save):
    np.testing.assert_array_equal(predicted(save(content), [0])[:, 0], expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("size,id\n1,2\n", "absent: 'colour'"),
        ("size,color\n1,red\n", "no column 'colour' that the model needs; did you mean 'color'?"),
        ("size,colour\n1,red\nbig,red\n", "line 3, column 'size': 'big'"),
        ("size,colour,size\n1,red,2\n", "duplicate name 'size'"),
        ("1,red\n2,red\n", "2 columns without names, but the model takes 3"),
        ("size,colour\n", "a header but no rows"),
        ("id,size,colour\n1,1,red\n2,2,red\nTotal,3,\n", "line 4 looks like a totals row"),
    ],
)
def test_rows_that_cannot_be_predicted(content, message, save):
    with pytest.raises(DapgcError, match=re.escape(message)):
        predicted(save(content))


def test_labels_for_evaluation_take_the_models_spelling(save):
    path = save({"size": range(6), "class": ["YES", "", "maybe", "NA", "1.0", "01"]})
    assert next(read_batches(path, MODEL, [0], labelled=True)).labels == [
        "yes",
        None,
        "maybe",
        "NA",
        "1",
        "01",
    ]


def test_like_keeps_slots_and_codes_and_appends(read):
    table = read("class,colour,size\nyes,blue,1\nmaybe,amber,2\n", like=MODEL)
    colour = Slot("colour", Kind.CATEGORY, ("red", "blue", "amber"))
    assert table.schema == Schema((MODEL.slots[0], colour, MODEL.slots[2]), "class", (*MODEL.labels, "maybe"))
    np.testing.assert_array_equal(table.rows(), [[1, 1, np.nan], [2, 2, np.nan]])
    assert table.classes.tolist() == [1, 3]


def test_take_keeps_rows_together():
    table = table_from_arrays(
        [[1, "p"], [2, None], [3, "q"]], [7, 8, 7], sample_weight=[1, 2, 3], groups=[5, 5, 4]
    )
    taken = table.take([2, 1])
    np.testing.assert_array_equal(taken.rows(), [[3, 1], [2, np.nan]])
    assert (taken.classes.tolist(), taken.weights.tolist(), taken.groups.tolist()) == ([0, 1], [3, 2], [0, 1])


def test_a_float32_array_is_not_copied_and_any_view_is_read():
    schema = table_from_arrays(np.eye(3), [0, 1, 1]).schema
    X = np.arange(36, dtype=np.float32).reshape(6, 6)
    whole = X[:, :3].copy()
    assert rows_from_arrays(whole, schema, [0]) is whole
    for view in (X[:0, :3], X[:1, :3], X[::2, ::2], X.T[:, :3]):
        rows = rows_from_arrays(view, schema, [0, 1, 2])
        assert rows.flags.c_contiguous and np.array_equal(rows, view)


def test_an_array_of_numbers_gives_a_category_by_value_or_else_by_index():
    X = np.array([[30], [10], [30]])
    coded = table_from_arrays(X, [0, 1, 0], options=ReadOptions(categorical=("x0",))).schema
    assert rows_from_arrays(np.array([[30.0], [0.0]]), coded, [0]).tolist() == [[1], [UNSEEN]]
    assert rows_from_arrays(np.array([[2.5, 1, 0]]), MODEL, [0, 1])[0, :2].tolist() == [2.5, 1]


def test_labels_given_beside_a_small_array_are_trusted():
    table = table_from_arrays(np.arange(30).reshape(-1, 1), np.arange(30)[::-1])
    assert (table.readings, table.classes.tolist()) == (("number",), list(range(29, -1, -1)))


def test_columns_of_objects_and_dates_are_ignored():
    frame = pd.DataFrame({"x": [1, 2], "tags": [{"a": 1}, 2.5], "when": pd.to_datetime(["2024-01-01", None])})
    assert table_from_arrays(frame, [0, 1]).readings == (
        "number",
        "ignored (lists or objects)",
        "ignored (timestamp)",
    )


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (np.ones(4), [0, 1, 0, 1], "2 dimensions"),
        ([[1, 2], [3]], [0, 1], "rows of equal length"),
        (np.ones((0, 2)), [], "empty"),
        (np.eye(3), [0, 1], "one value for each of 3 rows"),
        (np.eye(4), [0.1, 0.25, 0.7, 0.9], "continuous"),
        (np.eye(2) * 1j, [0, 1], "Complex"),
        ([[1], [2], ["two"], [3]], [0, 1, 0, 1], "row index 2, column 'x0': 'two'"),
        (pd.DataFrame({"x": [1, 2], "y": [0, 1]}), pd.Series([0, 1], name="y"), "also a column of X"),
    ],
)
def test_arrays_that_are_refused(X, y, message):
    with pytest.raises(DapgcError, match=message):
        table_from_arrays(X, y)
