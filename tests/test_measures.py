"""The measures of a window against floating-point NumPy, and windows cut in any batches."""

import itertools

import numpy as np
import polars as pl
import pytest
from dapgc.runtime import signals

from dapgc.encoding.bank import fit_stream
from dapgc.encoding.windows import WindowCutter
from dapgc.model.measures import KINDS, parameters
from dapgc.model.stream import MAX_SAMPLE
from dapgc.table import Table
from tests.streams import read_log, slow_measures

WINDOWS = [4, 7, 20, 32, 50, 128, 301]


def noise(count, seed):
    """Channels of very different units and offsets."""
    x = np.random.default_rng(seed).normal(size=(3, count))
    frame = pl.DataFrame({"a": np.rint(x[0] * 300), "b": 9.81 + x[1] / 500, "c": np.rint(5e6 + x[2] * 9e4)})
    return read_log(frame.with_columns(pl.Series("class", np.arange(count) * 2 // count)))


def cut(stream, rows, starts=(0,)):
    return WindowCutter(stream, range(len(stream.measures))).add(rows, np.array(starts))


def in_floats(kind, x, y, number):
    """What the name promises, in the column's own unit or as its base 2 logarithm."""
    centred, size = x - x.mean(), min(32, 1 << len(x).bit_length() - 1)
    gap = len(x) // 32 * 2 + 2
    if kind == "band":
        segments = np.lib.stride_tricks.sliding_window_view(centred, size)[::16]
        spectra = np.fft.rfft(segments * np.hanning(size + 1)[:-1], 32) * 4 / size
        return np.log2(np.abs(spectra[:, number]).mean())
    return {
        "level": x.mean,
        "highest": x.max,
        "lowest": x.min,
        "peak": lambda: np.log2(centred.max()),
        "trough": lambda: np.log2(-centred.min()),
        "spread": lambda: np.log2(np.abs(centred).mean()),
        "time_above": lambda: np.sum(centred > 0),
        "crossings": lambda: np.sum(np.diff(centred > 0)),
        "change": lambda: np.log2(np.abs(np.diff(x)).mean()),
        "rises": lambda: np.sum(np.diff(x) > 0),
        "bend": lambda: np.log2(np.abs(np.diff(x, 2)).mean()),
        "part": lambda: centred[len(x) * (number - 1) // 16 : -(-len(x) * number // 16)].mean(),
        "agreement": lambda: np.sum((centred > 0) == (y > y.mean())),
        "lag": lambda: np.sum((x[gap:] > x[:-gap]) == (y > y.mean())[gap // 2 : -gap // 2]),
    }[kind]()


@pytest.mark.parametrize("window", WINDOWS)
def test_each_measure_is_what_its_name_says_in_the_columns_own_unit(window):
    table = noise(2000, window)
    stream, rows = fit_stream(table, window, window), table.rows()
    (found, *_), _ = cut(stream, rows)
    assert stream.is_valid() and {each.kind for each in stream.measures} == set(KINDS)
    for measure, value in zip(stream.measures, found, strict=True):
        whole, y = (
            rows[:window, channel].astype(float) for channel in (measure.channel, measure.channels[-1])
        )
        x = whole[: window >> measure.scale << measure.scale].reshape(-1, 1 << measure.scale).mean(axis=1)
        unit, small = KINDS[measure.kind].unit, float(rows[:, measure.channel].std()) / 100
        expected = in_floats(measure.kind, x, y, measure.number)
        if unit == "logarithm":
            assert 2**value == pytest.approx(2**expected, rel=0.2, abs=small), measure
        else:
            assert value == pytest.approx(expected, abs=2 if unit == "count" else small), measure


def test_a_band_is_narrow():
    x = [round(8000 + 8000 * np.sin(2 * np.pi * 6 * i / 32)) for i in range(256)]
    strengths = [signals.band(x, 256, 8000, number) for number in range(1, 17)]
    # Six doublings are 36 dB.
    assert np.argmax(strengths) == 5 and max(strengths[:4] + strengths[7:]) < strengths[5] - 6 * 16


class Checked(int):
    """An integer that refuses to pass 31 bits, or to be shifted while negative."""

    def __abs__(self):
        return Checked(int.__abs__(self))


def _checked(name):
    def operator(self, other):
        result = getattr(int, name)(self, other)
        assert abs(result) < 2**31 and ("shift" not in name or min(self, other) >= 0)
        return Checked(result)

    return operator


for _name in ("add", "sub", "mul", "lshift", "rshift"):
    for _side in ("", "r"):
        setattr(Checked, f"__{_side}{_name}__", _checked(f"__{_side}{_name}__"))


@pytest.mark.parametrize("period", [1, 2, 4, 32, 4096])
def test_no_routine_overflows_on_the_longest_window_of_extreme_samples(period):
    x = [Checked(MAX_SAMPLE * (i % period * 2 < period)) for i in range(4096)]
    assert signals.mean(x, 0, 4096) == sum(map(int, x)) // 4096
    for kind in KINDS:
        # No real mean lies as far from the samples as these do.
        centre = Checked(MAX_SAMPLE * (kind == "trough"))
        given = {"x": x, "y": x, "count": 4096, "centre": centre, "number": max(32 // max(period, 2), 1)}
        assert abs(getattr(signals, kind)(*map(given.get, parameters(kind)))) <= MAX_SAMPLE


@pytest.mark.parametrize(("window", "hop"), [(4, 1), (9, 4), (16, 16), (6, 15), (33, 20)])
def test_any_batches_give_the_windows_of_one_sample_at_a_time(window, hop):
    rng, table = np.random.default_rng(hop), noise(170, 0)
    stream, rows = fit_stream(table, window, hop), table.rows()
    odd = rng.choice([np.nan, np.inf, -3e38, 0], rows.shape, p=[0.7, 0.1, 0.1, 0.1])
    rows = np.where(rng.random(rows.shape) < 0.25, odd, rows).astype(np.float32)
    starts = np.array([0, 2, 61, 62, 120])
    cutter, found = WindowCutter(stream, range(len(stream.measures))), []
    edges = sorted([0, 61, len(rows), *rng.integers(len(rows), size=12)])
    for first, stop in itertools.pairwise(edges):
        measures, ends = cutter.add(rows[first:stop], starts[(first <= starts) & (starts < stop)] - first)
        found += zip(measures.tolist(), (ends + first).tolist(), strict=True)
    assert found and found == slow_measures(stream, rows, set(starts))


@pytest.mark.parametrize(
    "values", [[0, 1], [-(2**31), 2**31], [1e-30, 3e-30], [1e30, 1.001e30], [2**23, 2**23 + 70]]
)
def test_a_channel_of_any_size_keeps_its_steps(values):
    table = noise(200, 0)
    column = np.resize(np.array(values, float), 200)
    table = Table(table.schema, (column, None, None), table.classes)
    stream = fit_stream(table, 8, 8)
    (found, *_), _ = cut(stream, table.rows())
    by_name = dict(zip((slot.name for slot in stream.columns()), found, strict=True))
    assert by_name["crossings of a"] == 7
    assert [by_name["lowest of a"], by_name["highest of a"]] == pytest.approx(values, abs=np.ptp(values) / 50)
