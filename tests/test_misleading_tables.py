"""With no options, training learns what is there, prints an accuracy that holds, or asks."""

import numpy as np
import pandas as pd
import pytest

from dapgc import DapgcError, api
from dapgc.table import ReadOptions
from tests.misleading import ASKS, HONEST, LEARNS, draw

OPTIONS = api.TrainOptions(threads=1)


def printed_and_fresh(table, fresh):
    model = api.train(table, OPTIONS)
    true, predicted, rows = np.array(model.point.confusion).T
    return rows[true == predicted].sum() / rows.sum(), api.evaluate(model, fresh)[0].accuracy


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", LEARNS)
def test_the_signal_is_learned(name, seed):
    train, fresh, _ = draw(LEARNS[name], seed)
    assert printed_and_fresh(api.read(train), fresh)[1] > 0.93


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", HONEST)
def test_the_printed_accuracy_holds(name, seed):
    train, fresh, _ = draw(HONEST[name], seed)
    printed, scored = printed_and_fresh(api.read(train), fresh)
    assert printed < scored + 0.1


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("name", ASKS)
def test_an_ambiguous_column_is_named_with_an_option_for_each_reading(name, seed, tmp_path):
    train, _, column = draw(ASKS[name], seed)
    train.to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(DapgcError, match=f"'{column}'.*--(numeric|categorical) {column}.*--drop {column}"):
        api.read(tmp_path / "t.csv")
    assert api.read(tmp_path / "t.csv", options=ReadOptions(drop=(column,))).columns[0] is None


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("name", LEARNS)
def test_an_ordinary_column_is_neither_questioned_nor_ignored(name, seed):
    assert api.read(draw(LEARNS[name], seed)[0]).warnings == ()


@pytest.mark.parametrize("kind", ["numeric", "categorical"])
def test_a_sorted_column_that_the_user_vouches_for_is_learned(kind):
    rng = np.random.default_rng(0)
    values = np.sort(rng.integers(10 if kind == "categorical" else 1000, size=1000))
    bands = values % 2 if kind == "categorical" else values // 200 % 2
    frame = pd.DataFrame({"x": values, "noise": rng.random(1000), "class": bands})
    with pytest.raises(DapgcError, match="'x' predicts"):
        api.read(frame)
    assert min(printed_and_fresh(api.read(frame, options=ReadOptions(**{kind: ("x",)})), frame)) > 0.97


def test_natural_repeats_and_a_sorted_grid_are_learned():
    grid = np.indices((3,) * 4).reshape(4, -1).T
    frame = pd.DataFrame(np.array(list("abc"))[grid], columns=list("pqrs")).assign(
        y=(grid[:, 0] + grid[:, 1]) % 3
    )
    for rows in frame, frame.sample(1000, replace=True, random_state=0):
        assert printed_and_fresh(api.read(pd.concat([rows] * 3), "y"), frame)[0] > 0.97


@pytest.mark.parametrize("name", ["Id", "index", "PassengerId", "time_ms", "timestamp"])
def test_a_plain_id_or_clock_is_ignored_even_in_a_file_sorted_by_class(name):
    rng = np.random.default_rng(0)
    values = np.arange(300) * (20 if "time" in name else 1) + 1
    table = api.read(pd.DataFrame({name: values, "v": rng.random(300), "class": np.arange(300) // 100}))
    assert table.columns[0] is None and len(table.warnings) == 1


def test_a_doubtful_name_is_kept_when_it_matters_only_beside_another_column():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(-900, 900, (800, 2)), columns=["Id", "Iq"])
    assert api.read(frame, frame.Id * frame.Iq > 0).readings == ("number", "number")
    assert api.read(frame, (frame.Iq > 0).to_numpy()).readings == ("ignored (id)", "number")


def test_a_word_for_subjects_is_no_group_where_the_values_say_otherwise():
    rng = np.random.default_rng(0)
    flag, school = rng.integers(2, size=400), rng.choice(["art", "maths", "music"], 400)
    y = (flag ^ (rng.random(400) < 0.2)).astype(int)
    assert api.read(pd.DataFrame({"patient": flag}), y).readings == ("number",)
    with pytest.raises(DapgcError, match=r"'subject'.*categorical=.*drop=.*groups="):
        api.read(pd.DataFrame({"subject": school}), (school == "art") ^ (rng.random(400) < 0.1))


@pytest.mark.parametrize(("rows", "span"), [(100, 4000), (300, 65536)])
def test_sparse_readings_under_a_doubtful_name_are_no_serial_numbers(rows, span):
    readings = np.random.default_rng(0).choice(span, rows, replace=False)
    assert api.read(pd.DataFrame({"Id": readings}), readings > span / 2).readings == ("number",)
    with pytest.raises(DapgcError, match="serial number"):
        api.read(pd.DataFrame({"Id": readings + 900_000}), readings > span / 2)


def test_a_count_under_a_word_for_subjects_is_asked_about():
    count = np.random.default_rng(0).integers(40, size=500)
    with pytest.raises(DapgcError, match="'run' predicts"):
        api.read(pd.DataFrame({"run": count}), count > 20)
    assert api.read(pd.DataFrame({"run": count, "v": count / 3}), count % 2).groups is not None


def test_numbered_names_that_predict_the_label_are_asked_about_in_any_order():
    rng = np.random.default_rng(0)
    takes = rng.integers(12, size=600)
    labels = takes % 2 ^ (rng.random(600) < 0.03)
    with pytest.raises(DapgcError, match="'file' predicts"):
        api.read(pd.DataFrame({"file": [f"take_{take}.wav" for take in takes]}), labels)


def test_a_grid_and_a_seasonal_rule_raise_no_question():
    speed, load = np.indices((20, 20)).reshape(2, -1)
    assert api.read(pd.DataFrame({"speed": speed, "load": load}), speed + load > 19).warnings == ()
    heat = (20 + 5 * np.sin(np.arange(600) / 48)).round(2)
    assert api.read(pd.DataFrame({"heat": heat}), heat > 21).warnings == ()


def test_a_rare_open_ended_level_makes_a_category():
    doors = np.random.default_rng(0).choice(["2", "3", "4", "5more"], 200, p=[0.4, 0.25, 0.3, 0.05])
    frame = pd.DataFrame({"doors": doors})
    assert api.read(frame, np.arange(200) % 2).readings == ("category (4 values)",)


def test_values_too_small_for_float32_are_refused():
    values = np.random.default_rng(0).normal(size=60)
    with pytest.raises(DapgcError, match="too small"):
        api.train(api.read(pd.DataFrame({"x": values * 1e-42}), values > 0), OPTIONS)


def test_a_question_says_when_the_target_was_a_guess(tmp_path):
    kinds = np.arange(300) // 100
    frame = pd.DataFrame({"kind": np.array(list("abc"))[kinds], "site": np.where(kinds, "north", "south")})
    frame.to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(DapgcError, match=r"'kind' predicts.*--target.*last column, 'site'"):
        api.read(tmp_path / "t.csv")
