"""Using a stream's model from the command and the API, against windows measured a sample at a time."""

import base64
import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace

from dapgc import api
from dapgc.api import log_windows
from dapgc.lowering import size_of
from dapgc.model.breaks import Breaks
from dapgc.model.interpreter import trace
from dapgc.model.measures import KINDS, Measure
from dapgc.views.legend import meaning
from tests.commands import QUICK, ctrl_c_halfway, records, refusal, run
from tests.streams import log, slow_measures

WINDOW, HOP = 32, 12
TIMING = ("--window", WINDOW, "--hop", HOP, "--threads", 1)


def saved(frame, path):
    frame.write_csv(path)
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stream")
    short = log(1, 20).head(20).with_columns(recording=pl.lit(99, pl.Int32))
    data = saved(pl.concat([log(4, 120), short]), folder / "train.csv")
    (folder / "said").write_text(run("train", data, *TIMING, "-o", folder / "model").output)
    return folder


@pytest.fixture(scope="module")
def path(folder):
    return folder / "model"


@pytest.fixture(scope="module")
def model(path):
    return api.load(path)


def expected(model, frame, *cuts):
    """Each window's label, last row from 1, and measures."""
    starts = {
        0,
        *(at for name in cuts for at in range(1, len(frame)) if frame[name][at] != frame[name][at - 1]),
    }
    rows = frame.select(slot.name for slot in model.stream.slots).to_numpy().astype(np.float32)
    return [
        (model.schema.labels[trace(model.graph, model.features, model.schema, row).leaf.label], end + 1, row)
        for row, end in slow_measures(model.stream, rows, starts)
    ]


def test_train_says_what_it_found_and_what_the_whole_pipeline_costs(folder, model):
    said, facts = (folder / "said").read_text(), json.loads(api.show(model, "json"))
    assert "3 channels: wave, hiss, drift" in said and "96 windows of 32 samples, one every 12, in 13" in said
    assert "left out 1 of 13 recordings" in said and "train.csv: line 1442" in said
    assert f"Size {size_of(model)} bytes" in said and "on 96 windows" in said
    assert facts["bytes"] == size_of(model) and facts["inputs"] == ["recording", "wave", "hiss", "drift"]
    assert facts["longest_path"] == model.window_instructions + model.graph.longest_path > 100
    assert facts["used_inputs"] == ["wave"] and facts["channel_importance"] == {"wave": pytest.approx(1)}
    assert set(facts["measures"]) == set(facts["importance"])


@pytest.mark.parametrize("at_once", [1, 3, 8192])
def test_predict_gives_each_window_in_any_batches(model, path, at_once, monkeypatch, tmp_path):
    monkeypatch.setattr(log_windows, "WINDOWS_AT_ONCE", at_once)
    frame = log(2, 90, seed=5).with_columns(wave=pl.when(pl.int_range(pl.len()) % 9 > 0).then("wave"))
    answers = [each[:2] for each in expected(model, frame, "recording")]
    lines = records(run("predict", path, "-", "--proba", stdin=frame.drop("class").write_csv()).stdout)
    assert [(line["prediction"], int(line["end_row"])) for line in lines] == answers
    assert all(float(line[f"probability_{line['prediction']}"]) > 1 / 3 for line in lines)
    assert api.predict(model, frame) == [label for label, _ in answers]
    parts = {str(saved(frame[a:b], tmp_path / f"{a},.csv")): frame[a:b] for a, b in ((0, 130), (130, 540))}
    by_file = [(*each[:2], file) for file in parts for each in expected(model, parts[file], "recording")]
    assert list(api.predict_windows(model, list(parts))) == by_file
    for _ in range(2):
        run("predict", path, *parts, "-o", tmp_path / "out")
    assert [tuple(line.values()) for line in records((tmp_path / "out").read_text())] == [
        (label, str(end), file) for label, end, file in by_file
    ]


def test_eval_starts_afresh_at_each_label_and_leaves_out_unlabelled_stretches(model, path, tmp_path):
    frame = log(2, 100, seed=6).with_columns(
        pl.when(~pl.int_range(pl.len()).is_between(140, 199)).then("class"), recording=0
    )
    pairs = [(frame["class"][end - 1], label) for label, end, _ in expected(model, frame, "class")]
    result = run("eval", path, saved(frame, tmp_path / "log.csv"), "--json")
    figures, labels = json.loads(result.stdout), model.schema.labels
    assert figures["confusion"] == [[pairs.count((true, given)) for given in labels] for true in labels]
    assert not figures["fitted"] and "no label: 60" in result.stderr


def test_the_training_log_is_recognised_and_its_short_recording_named(folder, path):
    result = run("eval", path, folder / "train.csv")
    assert "fitted to the windows given" in result.stdout and not re.search(r"\brows?\b", result.stdout)
    assert "left out 1 of 13 recordings" in result.stderr and "first at row 1,441" in result.stderr


@pytest.mark.parametrize("command", ["predict", "eval", "explain"])
def test_data_that_gives_no_window_is_refused(path, command, tmp_path):
    said = refusal(command, path, saved(log(1, 31), tmp_path / "short.csv"))
    assert "needs 32 samples in a row, and the longest of 3 recordings has 31" in said


def test_explain_picks_a_window_and_takes_measures_of_ones_own(model, path, tmp_path):
    data = saved(frame := log(1, 80, seed=7), tmp_path / "log.csv")
    windows = expected(model, frame, "recording")
    (label, end, _), (other, _, measures) = windows[6], windows[0]
    found = json.loads(run("explain", path, data, "--row", 7, "--json").stdout)
    assert found == json.loads(run("explain", path, data, "--end-row", end, "--json").stdout)
    assert found["prediction"] == label != other and found["window"]["end_row"] == end
    values = [f"--set={model.schema.slots[slot].name}={measures[slot]}" for slot in model.used_slots]
    for source in (data, "--row", 7), ():
        text = run("explain", path, *source, *values).stdout
        assert f"Prediction: {other}" in text and "missing" not in text and "A window is 32" in text
    assert f"try {end} or {end + HOP}" in refusal("explain", path, data, "--end-row", end + 1)
    assert "the data has 15" in refusal("explain", path, data, "--row", 16)
    assert "no measure 'wave'" in refusal("explain", path, data, "--set", "wave=1")


@pytest.mark.parametrize("view", ["rules", "programs", "dot", "mermaid", "svg"])
def test_views_name_measures_and_say_what_they_mean(model, view):
    text = api.show(model, view)
    assert " of wave" in text and "A window is 32 samples" in text and "missing" not in text


@pytest.mark.parametrize(
    ("breaks", "words"),
    [
        (Breaks(), "0.04688 cycles a sample"),
        (Breaks(clock="sample", step=1), "0.04688 cycles a sample"),
        (Breaks(clock="timeMs", step=20), "2.344 Hz"),
        (Breaks(clock="t (s)", step=0.02), "2.344 Hz"),
        (Breaks(clock="ticks", step=20), "0.002344 cycles a unit of ticks"),
    ],
)
def test_a_band_has_its_frequency_in_hertz_where_the_clocks_unit_is_known(model, breaks, words):
    stream = replace(model.stream, breaks=breaks)
    assert words in meaning(stream, Measure("band", 0, scale=1, number=3))
    assert len({meaning(stream, Measure(kind, 0)) for kind in KINDS}) == len(KINDS)


def test_the_report_plots_a_bounded_stretch_with_the_logs_own_values(model):
    frame = log(1, 20_000, seed=8)
    excerpt = api.evaluate(model, frame)[0].excerpt
    lows, highs = excerpt.channels["wave"]
    shown = frame["wave"][int(excerpt.rows[0]) - 1 : int(excerpt.ends[-1])]
    assert (lows.min(), highs.max()) == (shown.min(), shown.max()) and len(lows) <= 800
    assert [model.schema.labels[index] for index in excerpt.true] == frame["class"][
        excerpt.ends - 1
    ].to_list()
    assert len(set(excerpt.true)) == 2
    page = api.report(model, frame)
    plot = base64.b64decode(re.search(r'id="recording".*?base64,([^"]*)', page, re.DOTALL)[1]).decode()
    assert ">wave<" in plot and ">predicted<" in plot and len(plot) < 150_000
    assert "Channel importance" in page and "needs a labelled log" in api.report(model)


def test_a_constant_answer_still_has_windows(model):
    constant, frame = model.at_point(0), log(1, 50)
    assert not constant.used_slots and all(api.show(constant, view) for view in api.VIEWS)
    assert [each.end_row for each in api.predict_windows(constant, frame)] == [32, 44, 82, 94, 132, 144]
    assert "for every window" in api.explain(constant, frame).text()
    assert "Measured on 6 windows" in api.report(constant, frame)


def test_a_column_of_recordings_can_be_named_later(path, tmp_path):
    data = saved(log(1, 40).rename({"recording": "lap"}), tmp_path / "log.csv")
    lines = records(run("predict", path, data, "--recording", "lap").stdout)
    assert [line["end_row"] for line in lines] == ["32", "72", "112"]


def test_like_keeps_the_window_and_hop_unless_they_are_given(folder, path, model, tmp_path):
    data, new = saved(log(3, 120, seed=9), tmp_path / "more.csv"), tmp_path / "new"
    run("train", data, "--like", path, "-o", new, "--threads", 1)
    assert api.load(new).interface_hash == model.interface_hash
    run("train", data, "--like", path, "-o", new, "--threads", 1, "--window", 40)
    assert (api.load(new).stream.window, api.load(new).stream.hop) == (40, HOP)


def test_folds_and_validation_are_checked_on_windows_before_training(tmp_path):
    data = saved(log(3, WINDOW), tmp_path / "log.csv")
    given = ("train", data, *TIMING, "-o", tmp_path / "model")
    assert "cannot make 4 folds" in refusal(*given, "--cv", 4)
    assert "has 0 windows" in refusal(*given, "--validation", saved(log(1, 31), tmp_path / "short.csv"))
    assert not (tmp_path / "model").exists()


def test_the_other_options_of_train_work_on_windows(tmp_path):
    data = saved(log(3, 120).with_columns(w=1 + pl.col("recording") % 2), tmp_path / "log.csv")
    others = ("--weight", "w", "--class-weight", "balanced", "--min-recall", "fast=0.9", "--restarts", 2)
    judged = ("--validation", saved(log(2, 120, seed=1), tmp_path / "other.csv"), "--cv", 2)
    said = run("train", data, *TIMING, *others, *judged, "-o", tmp_path / "model").output
    assert "of 16 windows of fast" in said and "Cross-validation over 2 folds" in said
    assert api.evaluate(api.load(tmp_path / "model"), log(2, seed=2))[0].accuracy > 0.8


def test_an_interrupted_run_resumes_to_the_same_model(folder, tmp_path):
    given = ("train", folder / "train.csv", *TIMING, *QUICK, "--iterations", 5, "-o")
    run(*given, tmp_path / "whole")
    with ctrl_c_halfway():
        run(*given, tmp_path / "model", status=130)
    assert "Resuming" in run(*given, tmp_path / "model").stderr
    assert api.load(tmp_path / "model") == api.load(tmp_path / "whole")


def test_the_messages_of_training_count_windows(tmp_path):
    motions = Path(__file__).parent.parent / "examples" / "motions.csv"
    common = "train", motions, "--window", 100, "-o", tmp_path / "model"
    assert "the 10 windows in the largest class" in refusal(*common, "--cv", 11)
    assert "copies of training windows" in refusal(*common, "--validation", motions)
