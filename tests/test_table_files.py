"""Several files or a folder as one table."""

import gzip
from collections import Counter

import numpy as np
import polars as pl
import pytest

from dapgc import api
from dapgc.errors import DapgcError
from dapgc.table import ReadOptions, read_batches
from dapgc.table.verbatim import read_verbatim
from tests.commands import QUICK, records, refusal, run


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def rows(seed, count=6):
    return np.random.default_rng(seed).integers(-900, 900, (count, 3))


def csv(values, header="a,b,c\n", end="\n"):
    return header + "\n".join(",".join(map(str, row)) for row in values) + end


def labels(table):
    return [table.schema.labels[index] for index in table.classes]


@pytest.mark.parametrize(
    "expected",
    [
        {"idle.csv": "idle", "wave.1657588594.csv": "wave", "wave_3.csv": "wave", "wave (2).csv": "wave"},
        {"idle/1.csv": "idle", "idle/x.csv": "idle", "wave2/1.csv": "wave2"},
        {"day1/idle.csv": "idle", "day1/wave.csv": "wave", "day2/wave_2024-01-05.csv": "wave"},
        {"class_0/take1.csv": "class_0", "class_1/take1.csv": "class_1"},
        {"0.csv": "0", "10.csv": "10", "old/up7.csv": "up"},
    ],
)
def test_names_give_the_labels(expected, tmp_path):
    write(tmp_path, {name: csv(rows(seed)) for seed, name in enumerate(expected)})
    listed = api.read([tmp_path / name for name in expected])
    assert labels(listed) == [label for label in expected.values() for _ in range(6)]
    assert [slot.name for slot in listed.schema.slots] == ["a", "b", "c"]
    assert Counter(labels(api.read(tmp_path))) == Counter(labels(listed))


def test_a_folder_is_read_in_natural_order_without_its_foreign_files(tmp_path):
    names = ["idle.txt", "wave_2.csv", "wave_10.csv"]
    write(tmp_path, {name: csv(rows(seed)) for seed, name in enumerate(names)})
    foreign = [".DS_Store", "._idle.csv", "README.md", "about.txt", "photo.png", "model", ".git/x.csv"]
    write(
        tmp_path, dict.fromkeys(foreign, b"\0\1 no table") | {"out.csv": "prediction\nwave\n", "new.csv": ""}
    )
    table = api.read(str(tmp_path))
    assert np.array_equal(table.rows(), np.concatenate([rows(seed) for seed in range(3)]))
    assert any("'idle' (1 file), 'wave' (2 files)" in note for note in table.notes)


def test_a_last_column_of_few_numbers_is_an_input_and_one_of_words_is_the_label(tmp_path):
    buttons = {
        f"{name}.csv": csv([(*row, row[0] % 2) for row in rows(0, 20)], "a,b,c,button\n") for name in "pq"
    }
    table = api.read(write(tmp_path / "buttons", buttons))
    assert (table.schema.labels, table.schema.slots[-1].name) == (("p", "q"), "button")
    parts = {f"part-{n}.csv": text for n, text in enumerate(buttons.values())}
    assert api.read(write(tmp_path / "parts", parts)).schema.target == "button"
    words = {f"{n}.csv": csv([(*row, kind) for row in rows(0)], "a,b,c,kind\n") for n, kind in ("pu", "qv")}
    assert api.read(write(tmp_path / "words", words)).schema.labels == ("u", "v")
    with pytest.raises(DapgcError, match="give only one, 'wave'"):
        api.read(write(tmp_path / "one", {"wave_1.csv": csv(rows(0)), "wave_2.csv": csv(rows(1))}))


@pytest.mark.filterwarnings("ignore:.*read the text as UTF-16")
def test_files_of_any_form_and_column_order_give_the_rows_of_each(tmp_path):
    forms = [
        csv,
        lambda values: csv(values, end=""),
        lambda values: csv(values[:, ::-1], "C,b,a\n"),
        lambda values: csv(values, "# saved today\na,b,c\n").replace("\n", "\r\n"),
        lambda values: gzip.compress(csv(values).encode()),
        lambda values: csv(values).replace(",", ";").replace(".", ","),
        lambda values: csv(values).encode("utf-16"),
        lambda values: csv(values, ""),
    ]
    chosen = [0, *np.random.default_rng(0).integers(len(forms), size=20).repeat(2)]
    values = [rows(seed) / 4 for seed in range(len(chosen) + 1)]
    write(tmp_path, {f"{'pq'[n > 9]}_{n}.csv": forms[form](values[n]) for n, form in enumerate(chosen)})
    pl.DataFrame(values[-1], list("abc")).write_parquet(tmp_path / "q_99.parquet")
    table = api.read(tmp_path)
    assert np.array_equal(table.rows(), np.concatenate(values))
    batches = list(read_batches(tmp_path, table.schema, range(3), labelled=True))
    assert [batch.rows.tolist() for batch in batches] == [each.tolist() for each in values]
    assert [label for batch in batches for label in batch.labels] == labels(table)
    assert (batches[3].file, batches[3].first_row) == (str(tmp_path / "p_3.csv"), 0)
    assert np.array_equal(read_verbatim(tmp_path, table.schema, range(3), ReadOptions())[0], table.rows())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (csv(rows(0), "a,b,d\n"), r"q_2.csv: no column 'c' as in .*p.csv"),
        ("a,b,c,d\n1,2,3,4\n", r"q_2.csv: column 'd' is not in .*p.csv"),
        ("a,b,c\n1,2,3\n\n4,5\n6,7,8\n", r"q_2.csv: line 4 has 2 fields"),
        ("a,b,c\n1,2,3\n4,5x,6\n", r"q_2.csv: line 3, column 'b'"),
    ],
)
def test_errors_name_the_file(text, message, tmp_path):
    write(tmp_path, {name: csv(rows(0)) for name in ("p.csv", "q_1.csv", "q_3.csv")} | {"q_2.csv": text})
    with pytest.raises(DapgcError, match=message):
        api.read(tmp_path)


def test_later_files_take_known_labels_from_their_names_or_folders(tmp_path):
    table = api.read(write(tmp_path / "train", {"idle.csv": csv(rows(0)), "wave.csv": csv(rows(1))}))
    write(tmp_path, {"wave_7.csv": csv(rows(2)), "idle/a.csv": csv(rows(3)), "other.csv": csv(rows(4))})
    assert set(labels(api.read_validation(table, tmp_path / "wave_7.csv"))) == {"wave"}
    assert set(labels(api.read_validation(table, tmp_path / "idle"))) == {"idle"}
    with pytest.raises(DapgcError, match="no column 'class'"):
        api.read_validation(table, tmp_path / "other.csv")


def test_a_list_of_rows_is_still_rows():
    assert api.read([["a.csv", 1], ["b.csv", 2]] * 3, ["p", "q"] * 3).rows().shape == (6, 2)


def test_the_commands_take_folders_and_never_write_over_a_table_in_one(tmp_path):
    data = write(tmp_path / "data", {"low.csv": csv(rows(0, 30) - 2000), "high_1.csv": csv(rows(1, 30))})
    model, files = data / "model", [data / "low.csv", data / "high_1.csv"]
    assert "'high' (1 file), 'low' (1 file)" in run("train", data, "-o", model, *QUICK).stderr
    for _ in range(2):
        run("predict", model, data, "-o", data / "answers.csv")
        assert len(records((data / "answers.csv").read_text())) == 60
    assert run("eval", model, data).stdout == run("eval", model, *files[::-1]).stdout
    assert run("explain", model, *files, "--row", 31).stdout == run("explain", model, files[1]).stdout
    for command in ["train", data], ["predict", model, data], ["report", model, "--data", data]:
        assert "is also an input" in refusal(*command, "-o", files[0], "--force")
