import io
import signal
import threading

import numpy as np
import polars as pl
import pytest

from dapgc import DapgcError, api
from dapgc.api import terminal
from dapgc.model.interpreter import trace
from dapgc.table import ReadOptions
from dapgc.table.verbatim import read_verbatim
from dapgc.training import train_model
from dapgc.training.cross_validation import split_into_folds
from tests.commands import PENGUINS, QUICK_OPTIONS

QUICK = api.TrainOptions(**QUICK_OPTIONS | {"steps": 20})


@pytest.fixture(scope="module")
def table():
    return api.read(PENGUINS)


def test_restarts_keep_the_best_score(table):
    singles = [train_model(table, QUICK, restart=restart) for restart in range(4)]
    assert len({model.point.score for model in singles}) > 1
    reports = []
    best = api.train(table, QUICK, restarts=4, progress=reports.append)
    assert reports[-1].score >= max(model.point.score for model in singles[:3])
    assert best in singles
    assert best.point.score == max(model.point.score for model in singles)


def test_restarts_resume_without_repeating_the_finished_ones(table, tmp_path):
    stop, stages = threading.Event(), []

    def stop_in_the_second(progress):
        if progress.stage.startswith("restart 2"):
            stop.set()

    settings = {"restarts": 3, "checkpoint": tmp_path / "state[1]"}
    api.train(table, QUICK, progress=stop_in_the_second, stop=stop, **settings)
    resumed = api.train(table, QUICK, progress=lambda progress: stages.append(progress.stage), **settings)
    assert resumed == api.train(table, QUICK, restarts=3)
    assert {stage[:9] for stage in stages} == {"restart 2", "restart 3"}
    assert not list(tmp_path.iterdir())


def test_cross_validation_scores_each_fold_on_rows_it_did_not_see(table):
    expected, judged = [], []
    for fitted, held_out in split_into_folds(table, 3, QUICK.seed):
        assert not set(fitted) & set(held_out)
        model = train_model(table.take(fitted), QUICK)
        labels = [trace(model.graph, model.features, model.schema, row).leaf.label for row in table.rows()]
        expected.append(np.mean((labels == table.classes)[held_out]))
        judged += held_out.tolist()
    assert sorted(judged) == list(range(len(table)))
    result = api.cross_validate(table, QUICK, folds=3)
    assert result.accuracies == pytest.approx(expected)
    assert (result.mean, result.spread) == pytest.approx((np.mean(expected), np.std(expected, ddof=1)))


def test_folds_keep_groups_whole():
    table = api.read(PENGUINS, options=ReadOptions(group="year"))
    for fitted, held_out in split_into_folds(table, 3, 0):
        assert not set(table.groups[fitted]) & set(table.groups[held_out])


def test_a_frame_and_its_file_give_the_same_answers(table):
    model = api.train(table, QUICK)
    frame = pl.read_csv(PENGUINS, null_values="NA")
    assert api.predict(model, frame) == api.predict(model, PENGUINS)
    assert api.evaluate(model, frame)[0].as_json() == api.evaluate(model, PENGUINS)[0].as_json()
    assert api.predict_csv(model, frame, io.BytesIO()) == len(frame)


def test_labels_beside_a_file_are_refused():
    with pytest.raises(DapgcError, match="give their names"):
        api.read(PENGUINS, [0, 1])


def test_a_signal_raises_only_while_there_is_nothing_to_keep():
    earlier = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt), api.Interruption() as watch:
        watch.report(api.Progress("compiling", 0))
        signal.raise_signal(signal.SIGINT)
    with api.Interruption() as watch:
        watch.report(api.Progress("growing", 0.1, score=0.5))
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)
    assert watch.stop.is_set() and watch.received == signal.SIGINT
    assert signal.getsignal(signal.SIGINT) is earlier


def test_plain_progress_announces_the_compile_and_gives_the_time_left(monkeypatch, capsys):
    steps = [
        (0, api.Progress("compiling", 0)),
        (1, api.Progress("compiling", 0)),
        (100, api.Progress("growing", 0)),
        (130, api.Progress("growing", 0.25, 0.875, 1200, 90)),
        (130.1, api.Progress("growing", 0.26, 0.875, 1200, 89)),
    ]
    with terminal.progress_display(quiet=False) as report:
        for now, progress in steps:
            monkeypatch.setattr(terminal.time, "monotonic", lambda now=now: now)
            report(progress)
    announcement, *lines = capsys.readouterr().err.splitlines()
    assert "first run" in announcement
    assert lines == ["  0% growing", " 25% growing, best score 0.875 in 1,200 bytes, 1:30 left"]


def test_a_frame_is_read_with_the_same_options_as_its_file(tmp_path):
    frame = pl.DataFrame({"size": ["1", "2", "lost", "9"] * 10, "class": ["a", "a", "b", "b"] * 10})
    frame.write_csv(path := tmp_path / "table.csv")
    options = ReadOptions(missing=("lost",))
    model = api.train(api.read(frame, options=options), QUICK)
    assert model.used_slots
    assert api.predict(model, frame, options=options) == api.predict(model, path, options=options)
    assert api.evaluate(model, frame, options=options) == api.evaluate(model, path, options=options)
    assert api.explain(model, values={"size": "lost"}, options=options).columns[0].value == "missing"
    rows, verbatim = read_verbatim(frame, model.schema, [0], options)
    assert np.isnan(rows).sum() == verbatim.left_out == 10


def test_evaluating_a_frame_counts_rows_without_a_label_and_needs_only_the_columns_in_use(table):
    model = api.train(table, api.TrainOptions(**QUICK_OPTIONS | {"steps": 20, "iterations": 1, "length": 1}))
    used = [model.schema.slots[slot].name for slot in model.used_slots]
    assert len(used) < len(model.schema.slots)
    frame = pl.read_csv(PENGUINS, null_values="NA").select(*used, "species")
    frame[[0, 5], "species"] = None
    evaluation, unlabelled = api.evaluate(model, frame)
    assert (evaluation.rows, unlabelled) == (len(frame) - 2, 2)
