"""An AVR's pointers reach 64 KB of flash, and its arrays hold 32 KB."""

import ctypes

import numpy as np
import pytest

from dapgc.chips.catalog import CHIPS
from dapgc.chips.firmware import Firmware
from dapgc.chips.harness_data import digest_of
from dapgc.model.features import Window
from dapgc.model.graph import Node, Step
from dapgc.model.ops import Op
from dapgc.verify import verify
from tests.emitted import (
    FORMS,
    STRICT,
    as_integers,
    check_everywhere,
    emit_c,
    expected,
    leaf,
    make_model,
    number_slots,
    run,
)
from tests.random_models import random_model
from tests.test_emit_answers import rows_for

# Each entry returns a class, and notes what else the model gave.
CALLER = """
#include "m.h"
void chip_note(uint32_t value);
int batch(const float *row) { int answer; m_predict_batch(row, 1, &answer); return answer; }
int parts(const m_int *row) {
    static uint16_t out[M_CLASSES];
    int answer = m_predict_proba_int(row, out);
    for (int i = 0; i < M_CLASSES; i++) chip_note(out[i]);
    return answer;
}
int shares(const float *row) {
    static float out[M_CLASSES];
    int answer = m_predict_proba(row, out);
    for (int i = 0; i < M_CLASSES; i++) chip_note((uint32_t)(out[i] * M_CERTAIN));
    return answer;
}
int label(const m_int *row) {
    int answer = m_predict_int(row);
    for (const char *at = m_label(answer); *at; at++) chip_note(*at);
    return answer;
}
"""


def check_every_entry_point(model, rows, folder, form, before=(), after=(), flags=(), chip="avr", entries=()):
    """Or only `entries`, if any are named. An AVR is one with more flash than its pointers reach."""
    classes, chances = expected(model, rows)
    source = emit_c(model, folder, answers=list(zip(rows, classes, strict=True)), optimize=form)
    (folder / "caller.c").write_text(CALLER)
    sources = [*before, source, folder / "caller.c", *after]
    firmware = Firmware(CHIPS[chip], sources, folder, ["-mmcu=atmega2560"] * (chip == "avr") + list(flags))
    integers = as_integers(model, rows)
    parts = (np.array(chances) * 32768).astype(np.uint32)
    labels = np.array([list(model.schema.labels[index].encode()) for index in classes], np.uint32)
    nothing = parts[:, :0]
    for entry, inputs, notes in [
        ("m_predict", rows, nothing),
        ("m_predict_int", integers, nothing),
        ("batch", rows, nothing),
        ("parts", integers, parts),
        ("shares", rows, parts),
        ("label", integers, labels),
    ]:
        if entries and entry not in entries:
            continue
        result = firmware.run(entry, inputs)
        assert result.classes.tolist() == classes, entry
        assert result.digests.tolist() == digest_of(notes, 0).tolist(), entry
    assert firmware.run("m_self_test", integers[:1]).classes.tolist() == [0]
    assert len(set(classes)) > 1
    return firmware


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("place", "size"), [("before", 69_000), ("after", 69_000), ("before", 65_270), ("before", 132_000)]
)
def test_tables_are_read_wherever_other_constants_push_them(form, place, size, tmp_path):
    """After 65,270 bytes and the vectors, the 64 KB mark falls inside the first table."""
    filler = tmp_path / "filler.S"
    filler.write_text(f'.section .progmem.data, "a"\n.global filler\nfiller: .fill {size}, 1, 0x5a\n')
    model = random_model(3, nodes=12, inputs=9, differences=True)
    rows, flags = rows_for(model, 25), ["-Wl,--undefined=filler"]
    check_every_entry_point(model, rows, tmp_path, form, flags=flags, **{place: [filler]})


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "flags",
    ["-mmcu=atmega2560 -O0", "-mmcu=atmega2560 -Os -xc++", "-mmcu=atxmega128a1 -Os", "-mmcu=atmega103 -Os"],
)
def test_far_reads_compile_cleanly(form, flags, tmp_path):
    model = random_model(3, differences=True)
    source = emit_c(model, tmp_path, answers=[([1.0] * 8, 0)], optimize=form)
    language = "-std=c++11" if "++" in flags else "-std=c99"
    run("avr-gcc", *flags.split(), language, *STRICT, "-c", source, cwd=tmp_path)
    assert "elpm" in run("avr-objdump", "-d", tmp_path / "m.o")


def many_classes(leaves, spelling="c{:03}"):
    def end(index):
        return leaf(899 - index * (900 // leaves), 900)

    nodes = [
        Node((Step(Op.ADD, 0),), i + 1, end(i), i + 1 if i + 2 < leaves else end(i + 1))
        for i in range(leaves - 1)
    ]
    return make_model(number_slots(1), [Window(0, 0, 255, 1, 0, 0)], nodes, map(spelling.format, range(900)))


@pytest.mark.parametrize("form", FORMS)
def test_900_classes_have_their_labels_and_probabilities_where_those_fit(form, tmp_path):
    rows = np.array([[0], [17], [18], [35], [36], [44]], np.float32)
    check_every_entry_point(many_classes(45), rows, tmp_path, form)


def test_900_classes_run_on_a_chip_that_has_no_room_for_their_labels_and_probabilities(tmp_path):
    model = many_classes(100, "a label that is long enough to need a second array: {}")
    verdict = verify(model, chip="avr", cflags=["-mmcu=atmega328p"])
    assert verdict.ok, verdict
    assert "model_predict_proba: no room on the chip, so only visits and classes" in str(verdict)
    unchecked = [check["unchecked"] for check in verdict.as_json()["checks"]]
    assert unchecked == [["model_predict_proba_int", "model_predict_proba"]] * 2
    assert len(set(check_everywhere(model, np.arange(100)[:, None], tmp_path))) == 100
    library = ctypes.CDLL(str(tmp_path / "size" / "m.so"))
    library.m_label.restype = ctypes.c_char_p
    assert [library.m_label(i) for i in range(-1, 901)] == [None, *map(str.encode, model.schema.labels), None]


def test_the_self_test_keeps_the_rows_that_fit_one_array(tmp_path):
    program = tuple(Step(Op.ADD, i) for i in range(100))
    features = [Window(i, 0, 9, 1, 0, 0) for i in range(100)]
    model = make_model(number_slots(100), features, [Node(program, 1, leaf(0), leaf(1))])
    source = emit_c(model, tmp_path, answers=[([1.0] * 100, 1)] * 40, optimize="size")
    assert (
        Firmware(CHIPS["avr"], [source], tmp_path).run("m_self_test", np.zeros((1, 1), np.int32)).classes == 0
    )
