"""A sensor that saturates gives the lowest value of its type, which otherwise stands for a missing one."""

import numpy as np
import pytest

from dapgc.emit.emit_options import EmitOptions
from dapgc.emit.rendering import render
from dapgc.emit.stamp import write_files
from dapgc.encoding import fit_default
from dapgc.model.features import Window
from dapgc.model.graph import Node, Step
from dapgc.model.ops import Op
from dapgc.model.schema import Schema
from dapgc.table import Table
from dapgc.verify import known_answers, verify
from tests.emitted import FORMS, leaf, load_c, make_model, number_slots


def gauge(int_type, reaches_lowest):
    """Class 0 for a low first column, 1 for a low second and 2 otherwise. Missing values count as high."""
    limits = np.iinfo(int_type)
    shift = limits.bits - 8
    features = [
        Window(0, limits.min + (not reaches_lowest), limits.max, 1, shift, 200),
        Window(1, limits.min // 2, limits.max // 2, 1, shift, 200),
    ]
    nodes = [
        Node((Step(Op.ADD, 0),), 30, leaf(0, 3), 1),
        Node((Step(Op.ADD, 1, 15), Step(Op.ADD, 0)), 400, leaf(1, 3), leaf(2, 3)),
    ]
    return make_model(number_slots(2), features, nodes, "abc")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("int_type", ["int16", "int8"])
@pytest.mark.parametrize(("saturated", "classes"), [(True, [0, 1, 2]), (False, [2, 2, 2])])
def test_the_lowest_value_is_a_reading_in_every_column_once_one_has_reached_it(
    form, int_type, saturated, classes, tmp_path
):
    library = load_c(gauge(int_type, saturated), tmp_path, optimize=form, int_type=int_type)
    lowest = np.iinfo(int_type).min
    rows = np.array([[lowest, 0], [0, lowest], [0, 0]], int_type)
    assert [library.m_predict_int(row.ctypes) for row in rows] == classes
    assert ("M_MISSING" in (tmp_path / "m.h").read_text()) != saturated


@pytest.mark.parametrize(("int_type", "form", "chip"), [("int16", "speed", "avr"), ("int8", "size", "host")])
def test_verify_and_the_self_test_follow(int_type, form, chip, tmp_path):
    model, lowest = gauge(int_type, True), float(np.iinfo(int_type).min)
    answers = [([lowest, 0], 0), ([0, lowest], 1), ([np.nan, np.nan], 2), *known_answers(model)]
    write_files(render(model, "c", EmitOptions("m", form, True, int_type), known_answers=answers), tmp_path)
    verdict = verify(model, np.array([row for row, _ in answers]), files=tmp_path, chip=chip)
    assert verdict.ok, verdict


@pytest.mark.parametrize("int_type", ["int16", "int8"])
@pytest.mark.parametrize(("columns", "times"), [(1, 200), (12, 200), (1, 1), (12, 1), (1, 4)])
def test_the_encoding_tells_of_saturation(int_type, columns, times, tmp_path):
    limits = np.iinfo(int_type)
    readings = np.random.default_rng(0).normal(0, limits.max / 6, (columns, 3000)).round()
    readings[0, :times] = limits.min
    schema = Schema(tuple(number_slots(columns)), "class", ("no", "yes"))
    schema, features = fit_default(Table(schema, tuple(readings), np.arange(3000, dtype=np.int32) % 2))
    model = make_model(schema.slots, features, [Node((Step(Op.ADD, 0),), 1, leaf(0), leaf(1))])
    library = load_c(model, tmp_path, int_type=int_type)
    assert [library.m_predict_int(np.full(columns, x, int_type).ctypes) for x in (limits.min, 0)] == [0, 1]
