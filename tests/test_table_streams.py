"""Logs of samples: channels, clocks, recordings, and captures as boards save them."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from dapgc import api
from dapgc.errors import DapgcError
from dapgc.model.schema import Kind
from dapgc.table import ReadOptions, read_batches
from dapgc.table.text import blocks
from dapgc.table.verbatim import read_verbatim

STREAM = ReadOptions(stream=True)
ROWS = np.arange(1200)
NOISE = np.random.default_rng(0).random(len(ROWS))
AFTER_GAP = ROWS >= 700


def log(**columns):
    signal = np.round(900 * np.sin(ROWS / 5) + 50 * NOISE)
    return pl.DataFrame({**columns, "ax": signal, "class": np.where(ROWS // 100 % 2, "up", "down")})


def starts(table):
    return np.flatnonzero(np.diff(table.recordings, prepend=-1)).tolist()


def channels(table):
    return [slot.name for slot in table.schema.slots if slot.kind is Kind.NUMBER]


def read_every_way(path, monkeypatch, options=STREAM):
    """Training's table. Later reads in small blocks must find the same rows and recordings."""
    table = api.read(path, options=options)
    needed = [at for at, slot in enumerate(table.schema.slots) if slot.kind is Kind.NUMBER]
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 997)
    rows, verbatim = read_verbatim(path, table.schema, needed, ReadOptions(), table.breaks)
    assert np.array_equal(rows, table.rows(), equal_nan=True)
    assert verbatim.starts.tolist() == starts(table) == starts(api.read_validation(table, path))
    return table


def stamps(seconds, form):
    start = datetime(2024, 5, 31, 23, 59, 55)
    return [(start + timedelta(seconds=each)).strftime(form) for each in seconds.tolist()]


CLOCKS = {
    "jitter": ("millis", np.round(10 * ROWS + 8 * NOISE) + 500 * AFTER_GAP),
    "out of order": ("time", 10 * ROWS + 18 * NOISE + 500 * AFTER_GAP),
    "seconds": ("Time (s)", ROWS / 50 + AFTER_GAP),
    "coarse": ("t", ROWS // 50 + 2 * AFTER_GAP),
    "packets": ("timestamp", ROWS // 10 * 100 + ROWS % 10 + 900 * AFTER_GAP),
    "wraps": ("micros", (2**32 - 10**6 + 10_000 * ROWS + 10**6 * AFTER_GAP) % 2**32),
    "restarts": ("ms", 20 * (ROWS % 700)),
    "counter": ("pkt", (ROWS + 40 * AFTER_GAP) % 256),
    "unknown name": ("zeit", 20 * ROWS + 300 * AFTER_GAP),
    "iso": ("when", stamps(ROWS / 50 + 86400 * AFTER_GAP, "%Y-%m-%dT%H:%M:%S.%fZ")),
    "midnight": ("when", stamps(ROWS / 50 + AFTER_GAP, "%H:%M:%S.%f")),
    "local date": ("when", stamps(ROWS / 50 + 5 * AFTER_GAP, "%d/%m/%Y %I:%M:%S %p")),
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_only_a_real_gap_in_the_clock_starts_a_recording(clock, tmp_path, monkeypatch):
    name, times = CLOCKS[clock]
    log(**{name: times}).write_csv(tmp_path / "log.csv")
    table = read_every_way(tmp_path / "log.csv", monkeypatch)
    assert (channels(table), table.breaks.clock, starts(table)) == (["ax"], name, [0, 700])
    assert table.recording_places[1].endswith("log.csv: line 702")


def test_numbers_that_vary_are_channels_and_nothing_else_is(tmp_path, monkeypatch):
    frame = log(
        subject=ROWS // 400,
        recording=ROWS // 50,
        gain=ROWS // 50 % 3 * 1.5,
        n=ROWS,
        temperature=20 + ROWS // 7 / 100,
        button=NOISE // 0.9,
        id=NOISE * 1000 // 1,
        note=np.where(NOISE > 0.5, "ok", "low"),
    )
    frame.write_csv(tmp_path / "log.csv")
    for table in api.read(frame, options=STREAM), read_every_way(tmp_path / "log.csv", monkeypatch):
        assert channels(table) == ["temperature", "button", "id", "ax"]
        assert np.array_equal(table.recordings, ROWS // 50)
        assert np.array_equal(table.groups, ROWS // 400)
        assert np.array_equal(table.take([7, 1100]).recordings, [0, 22])
    frame.select("ax").write_csv(tmp_path / "bare.csv")
    batches = list(read_batches(tmp_path / "bare.csv", table.schema, [8], breaks=table.breaks))
    assert [batch.first_row + at for batch in batches for at in batch.starts] == [0]
    assert batches[-1].first_row + len(batches[-1].rows) == len(ROWS)


def test_a_setting_that_spans_classes_is_the_group_and_options_override_each_guess():
    frame = log(load=ROWS // 400, clip_=ROWS // 100, odd=ROWS // 30 % 2)
    table = api.read(frame.rename({"clip_": "z"}), options=STREAM)
    assert (channels(table), set(table.breaks.columns)) == (["odd", "ax"], {"load", "z"})
    assert np.array_equal(table.groups, ROWS // 400)
    table = api.read(
        frame, options=ReadOptions(stream=True, recording="odd", numeric=("load",), drop=("clip_",))
    )
    assert (channels(table), starts(table), table.groups) == (["load", "ax"], list(range(0, 1200, 30)), None)


def test_a_row_without_a_label_ends_a_recording():
    frame = log().with_columns(pl.when(pl.int_range(pl.len()) != 150).then("class"))
    assert starts(api.read(frame, options=STREAM)) == [0, 150]


VALUES = np.round(np.random.default_rng(1).normal(size=(90, 3)), 3)
LINES = [",".join(f"{value:.3f}" for value in row) for row in VALUES]
HEADER = "ax (m/s^2),ay [g],az"


def capture(top, between, end="\n"):
    return "\n".join([*top, *LINES[:40], *between, *LINES[40:]]) + end


CAPTURES = {
    "blank lines": capture([HEADER], ["", ""]),
    "units": capture(["ax,ay,az", "m/s2,g,dps"], ["ax,ay,az", "m/s2,g,dps"]),
    "banner": capture(["Hello, my, friend", "rate = 119.00 Hz", "", HEADER], ["# next"]),
    "reset": capture([HEADER], ["0.12,0.", "rst:0x1 (POWERON_RESET),boot:0x13", HEADER]),
    "late header": capture(["21,0.500"], [HEADER]),
    "no header": capture([".21,0.500,0.100"], [""]),
    "short last line": capture([HEADER], [HEADER], "\n0.100,0.2"),
    "lost digits": capture([HEADER], [",,"], "\n0.100,0.200,0.3"),
    "no last end": capture([HEADER], [""], ""),
    "serial monitor": "".join(
        f"12:00:01.{at // 3 * 30:03} -> {line}\r\n"
        for at, line in enumerate(capture(["Ready", HEADER], [""]).splitlines())
    ),
}


@pytest.mark.parametrize("form", CAPTURES)
def test_a_capture_gives_its_samples_and_breaks(form, tmp_path, monkeypatch):
    for name in "idle.csv", "wave_1.csv", "wave_2.csv":
        (tmp_path / name).write_bytes(CAPTURES[form].encode())
    table = read_every_way(tmp_path, monkeypatch)
    assert np.array_equal(table.rows()[:, -3:], np.tile(VALUES, (3, 1)).astype(np.float32))
    assert starts(table) == [0, 40, 90, 130, 180, 220]
    assert [name[:2] for name in channels(table)] == (
        ["x0", "x1", "x2"] if form == "no header" else ["ax", "ay", "az"]
    )
    line = next(at for at, text in enumerate(CAPTURES[form].splitlines(), 1) if LINES[40] in text)
    assert table.recording_places[-1].endswith(f"wave_2.csv: line {line}")
    assert sum("is cut off" in note for note in table.notes) == 3 * (
        form in ("short last line", "lost digits")
    )


def test_a_first_sample_under_a_header_may_lack_its_first_value(tmp_path):
    for name in "pq":
        (tmp_path / f"{name}.csv").write_text(capture([HEADER, ",0.5,0.25"], []))
    rows = api.read(tmp_path, options=STREAM).rows()
    assert len(rows) == 182 and np.array_equal(rows[0], [np.nan, 0.5, 0.25], equal_nan=True)


def test_one_channel_has_breaks_at_blank_lines(tmp_path, monkeypatch):
    for name in "pq":
        (tmp_path / f"{name}.txt").write_text("5\n7\n2\n9\n4\n\n3\n8\n1\n6\n2\n")
    assert starts(read_every_way(tmp_path, monkeypatch)) == [0, 5, 10, 15]


def test_a_reset_that_changes_the_order_of_the_columns_is_refused(tmp_path):
    (tmp_path / "log.csv").write_text(capture(["a,b,class"], ["b,a,class"]))
    with pytest.raises(DapgcError, match="line 42 names the columns in another order"):
        api.read(tmp_path / "log.csv", options=STREAM)


def test_a_plain_read_suggests_windows_for_a_signal_alone(tmp_path):
    def hints(frame):
        frame.write_csv(tmp_path / "log.csv")
        return [note.split()[-1] for note in api.read(tmp_path / "log.csv").notes if "--window" in note]

    assert hints(log()) == hints(log(time_ms=ROWS * 10).with_columns(ax=NOISE)) == ["100"]
    assert hints(log().with_columns(ax=NOISE)) == hints(log().sample(fraction=1, shuffle=True, seed=0)) == []


def test_a_faulty_cell_is_refused_in_the_first_sample_too(tmp_path):
    for name in "pq":
        (tmp_path / f"{name}.csv").write_text(capture(["a,b,c", "0.1,ovf,0.3"], []))
    with pytest.raises(DapgcError, match=r"p\.csv: line 2, column 'b'"):
        api.read(tmp_path, options=STREAM)
