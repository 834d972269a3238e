"""Training on windows: what is held out, what is paid for, and the limits."""

import numpy as np
import polars as pl
import pytest

from dapgc import DapgcError, api
from dapgc.encoding.digest import with_rows_digests
from dapgc.encoding.windows import WindowCutter
from dapgc.lowering import size_of
from dapgc.lowering.measure_table import split_stream
from dapgc.predictor import Predictor
from dapgc.training.windowing import all_windows, windowed
from tests.streams import log, read_log


def train(frame, **options):
    return api.train(read_log(frame), api.TrainOptions(**{"window": 64, "threads": 1} | options))


def fresh_accuracy(model):
    windows = all_windows(
        api.read(log(seed=1), "class", like=model.input_schema, breaks=model.stream.breaks), model.stream
    )
    return np.mean(Predictor(model).classes(windows.rows()) == windows.classes)


def estimate(model):
    true, given, rows = np.array(model.point.confusion).T
    return rows[true == given].sum() / rows.sum()


@pytest.fixture(scope="module")
def model():
    return train(log())


def test_a_pitch_is_learned_from_its_channel_alone(model, tmp_path):
    api.save(model, tmp_path / "model")
    assert api.load(tmp_path / "model") == model and fresh_accuracy(model) > 0.98
    assert [model.input_schema.slots[slot].name for slot in model.used_inputs] == ["wave"]
    assert len(model.used_slots) <= 4


def test_two_recordings_a_class_are_enough_where_a_few_measures_settle_it():
    """Other measures also separate so few recordings, by their loudness."""
    assert np.mean([fresh_accuracy(train(log(2, seed=seed))) for seed in range(2, 12)]) > 0.98


def test_the_lag_tells_which_way_a_circle_turns():
    def circles(seed):
        rng, turns = np.random.default_rng(seed), np.tile([1, -1], 8).repeat(256)
        angles = turns * np.arange(len(turns)) * 0.2 + rng.uniform(0, 7, 16).repeat(256)
        x, y = np.rint(500 * np.array([np.cos(angles), np.sin(angles)]) + rng.normal(0, 30, (2, len(turns))))
        return pl.DataFrame({"recording": np.arange(len(turns)) // 256, "x": x, "y": y, "class": turns})

    model = train(circles(0))
    assert [model.schema.slots[slot].name for slot in model.used_slots] == ["lag of x and y"]
    assert api.evaluate(model, circles(1))[0].accuracy == 1


@pytest.mark.parametrize(("recordings", "length"), [(3, 300), (1, 900)])
def test_a_model_recognises_its_log_even_if_some_windows_were_left_out(recordings, length):
    frame = log(recordings, length)
    model = train(frame)
    assert model.point.rows_digest and model == with_rows_digests(
        model, all_windows(read_log(frame), model.stream)
    )


def test_the_two_parts_that_are_emitted_give_the_whole_models_answers(model):
    rows, (stream, plain) = read_log(log(2, seed=2)).rows(), split_stream(model)
    whole, _ = WindowCutter(model.stream, model.used_slots).add(rows, np.array([0]))
    own, _ = WindowCutter(stream, range(len(stream.measures))).add(rows, np.array([0]))
    offsets, exponents = np.array([stream.unit(each) for each in stream.measures]).T
    results = (own / 2.0**exponents - offsets).astype(np.float32)
    assert np.array_equal(Predictor(plain).probabilities(results), Predictor(model).probabilities(whole))
    assert size_of(model) == size_of(plain) + 3 * len(stream.measures) + 8 * len(stream.channels)


@pytest.mark.parametrize(("subjects", "groups"), [(0, 24), (4, 4)])
def test_whole_recordings_or_subjects_are_held_out(subjects, groups):
    """Only `drift` is left, which tells each recording from the others and says nothing of its class."""
    model = train(log(subjects=subjects).drop("wave", "hiss"), hop=8)
    assert f"in {groups} whole groups" in model.training.estimate and estimate(model) < 0.6


@pytest.mark.parametrize("hop", [1, 16, 40, 64, 100])
def test_stretches_of_a_single_recording_share_no_sample(hop):
    frame = log(1, 1500).with_columns(drift=pl.int_range(pl.len()) + pl.int_range(pl.len()) % 2 / 4)
    table = windowed(read_log(frame, numeric=("drift",)), api.TrainOptions(window=64, hop=hop))
    named = dict(zip((slot.name for slot in table.schema.slots), table.columns, strict=True))
    first, last = named["lowest of drift"], named["highest of drift"]
    joins = np.flatnonzero(np.diff(table.groups))
    assert len(joins) == 14 and (first[joins + 1] > last[joins]).all() and "flatters" in table.caveat


@pytest.mark.parametrize("method", ["default", "paper"])
@pytest.mark.parametrize(
    "limit", [{"max_bytes": 45}, {"max_instructions": 3000}, {"max_columns": 1}], ids=str
)
def test_limits_cover_the_measures_too(limit, method):
    paper = {"length": 1, "iterations": 4, "steps": 2000} if method == "paper" else {}
    model = train(log(), method=method, **limit, **paper)
    for each in map(model.at_point, range(len(model.front))):
        used = {
            "max_bytes": size_of(each),
            "max_instructions": each.window_instructions + each.graph.longest_path,
            "max_columns": len(each.used_inputs),
        }
        assert all(used[name] <= most for name, most in limit.items())
    assert method == "paper" or fresh_accuracy(model) > 0.95


def test_folds_and_a_validation_log_are_cut_into_windows_too():
    table, options = read_log(log(4)), api.TrainOptions(window=64, threads=1)
    assert api.cross_validate(table, options, folds=2).mean > 0.9
    model = api.train(table, options, validation=api.read_validation(table, log(4, seed=3)))
    assert "validation table" in model.training.estimate and estimate(model) > 0.9


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"window": 301}, "fills a window of 301 samples: the longest has 300"),
        ({"max_instructions": 200}, "no measure of a window fits"),
        ({"window": None, "hop": 4}, "hop needs a window"),
        ({"window": 5000}, "from 4 to 4096"),
        ({"int_type": "int8"}, "int8 cannot hold column 'wave'"),
    ],
)
def test_what_cannot_work_is_refused_by_its_cause(options, words):
    with pytest.raises(DapgcError, match=words):
        train(log(2), **options)
