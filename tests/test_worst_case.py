"""The bound on an entry point's cost, against the emulators."""

import itertools
import operator

import numpy as np
import pytest

from dapgc import api
from dapgc.chips.catalog import CHIPS
from dapgc.chips.firmware import Firmware
from dapgc.chips.image import UnboundedError
from dapgc.chips.known_bits import operation
from tests.random_models import random_model

SOURCE = """
#include <stdint.h>
#define APART __attribute__((noinline))
static volatile int32_t sink;

static APART int32_t mix(int32_t a, int32_t b) { return a * 77 + (b >> 3); }

int counted(const int32_t *row) {
    int32_t copy[8], total = 0;
    for (int i = 0; i < 8; i++) copy[i] = row[7 - i];
    for (int i = 0; i < 30; i++)
        for (int j = 0; j < i % 7; j++) total = i & 4 ? mix(total, copy[j]) : total ^ copy[j];
    return (int)total;
}

int library(const int32_t *row) {
    int64_t wide = (int64_t)row[0] * row[1] + row[2];
    sink = row[0] / (row[1] | 1);
    sink = (int32_t)((float)row[2] * 0.37f + (float)row[3]);
    sink = (int32_t)(wide >> (row[4] & 31));
    if (wide < (int64_t)row[5] * row[6]) sink = __builtin_clzl((uint32_t)row[7] | 1);
    if ((int16_t)row[3] < -20) sink = 1;
    switch (row[4] & 7) {
    case 0: sink = 4; /* falls through */
    case 1: sink = mix(row[0], 1); break;
    case 2: sink = 9; sink = 2; break;
    case 3: return 5;
    case 5: sink = row[6] % 10; break;
    }
    return 0;
}

int pinned(const int32_t *row) {
    uint8_t count = (uint8_t)row[0];
    if (count != 5) return 0;
    __asm__("" : "+r"(count));
    do sink = 0; while (--count);
    return 0;
}

static uint8_t mode;
static APART void by_mode(int32_t x) {
    if (x < 0) sink = 1;
    for (uint8_t i = mode; i; i--) sink = 0;
}

int repeated(const int32_t *row) {
    for (int i = 0; i < 500; i++) mode = i & 3, by_mode(row[0]);
    return 0;
}

int endless(const int32_t *row) { for (int32_t i = row[0]; i; i--) sink = 0; return 0; }
int scatter(const int32_t *row) { ((volatile char *)(uintptr_t)row[0])[0] = 1; return 0; }
int leap(const int32_t *row) { return ((int (*)(void))(uintptr_t)row[0])() + 1; }

struct stream { uint16_t head, filled; int16_t ring[256][2]; };

static int octaves(uint32_t x) { int n = 0; while (x >= 32) x >>= 1, n += 16; return n + (int)x; }

int window(const struct stream *s) {
    int features[6];
    if (s->filled < 256) return -1;
    for (int channel = 0; channel < 2; channel++) {
        int32_t sum = 0;
        uint32_t spread = 0;
        unsigned above = 0, crossings = 0, was_above = 0, at = s->head;
        for (int i = 0; i < 256; i++) sum += s->ring[i][channel];
        for (unsigned i = 0; i < s->filled; i++) {
            int32_t step = s->ring[at][channel] - (sum >> 8);
            if (step > 0) above++, crossings += !was_above, was_above = 1, spread += (uint32_t)step, sink = 0;
            else was_above = 0, spread -= (uint32_t)step;
            if (++at == 256) at = 0;
        }
        features[3 * channel] = octaves(spread);
        features[3 * channel + 1] = octaves(above);
        features[3 * channel + 2] = (int)crossings;
    }
    return features[0] + features[4] > features[1] + features[3] ? features[2] > 9 : features[5] > 3;
}
"""
EDGES = np.array([-(2**31), -(2**24) - 1, -32769, -1, 0, 1, 100, 32767, 2**24 + 1, 2**31 - 1], np.int32)


@pytest.fixture(scope="module", params=itertools.product(CHIPS, ["-O0", "-Os", "-O2"]), ids=" ".join)
def firmware(request, tmp_path_factory):
    chip, level = request.param
    folder = tmp_path_factory.mktemp("bound")
    (folder / "code.c").write_text(SOURCE)
    return Firmware(CHIPS[chip], [folder / "code.c"], folder, [level, "-std=c99"])


def hostile_rows(count, width, seed=0):
    rng = np.random.default_rng(seed)
    anything = rng.integers(-(2**31), 2**31, (count, width)) >> rng.integers(32, size=(count, width))
    return np.where(rng.random((count, width)) < 0.3, rng.choice(EDGES, (count, width)), anything).astype(
        "<i4"
    )


def test_code_with_no_branch_on_its_input_is_bounded_exactly(firmware):
    assert set(firmware.run("counted", hostile_rows(5, 8)).costs) == {firmware.worst_case("counted")}


def test_a_known_input_gives_its_own_cost_through_library_routines(firmware):
    rows = hostile_rows(3, 8, seed=ord(firmware.flags[-2][-1]))
    bounds = [firmware.worst_case("library", [dict(enumerate(row.tobytes()))]) for row in rows]
    measured = firmware.run("library", rows).costs.tolist()
    assert bounds == measured


@pytest.mark.parametrize("firmware", [(chip, "-Os") for chip in CHIPS], indirect=True, ids=" ".join)
def test_a_window_is_bounded_closely_from_its_counters_alone(firmware):
    rows = np.random.default_rng(0).integers(-(2**15), 2**15, (6, 514)).astype("<i2")
    rows[0, 2:], rows[1, 2:] = 32767, -32768
    rows[:2, 2:4], rows[:, :2] = [[-32768], [32767]], [77, 256]
    worst = firmware.run("window", rows).costs.max()
    assert worst <= firmware.worst_case("window", [dict(enumerate(rows[0, :2].tobytes()))]) <= 1.25 * worst
    assert firmware.worst_case("window", [{2: 5, 3: 0}]) < 150


@pytest.mark.parametrize("firmware", [("cortex-m0", "-Os"), ("avr", "-Os")], indirect=True, ids=" ".join)
@pytest.mark.parametrize(("entry", "cause"), [("endless", "loop"), ("scatter", "store"), ("leap", "jump")])
def test_what_cannot_be_bounded_is_refused_with_its_cause(firmware, entry, cause):
    with pytest.raises(UnboundedError, match=cause):
        firmware.worst_case(entry)


@pytest.mark.parametrize(
    ("seed", "case"), list(enumerate(itertools.product(CHIPS, ["speed", "mixed", "size"])))
)
def test_no_row_of_a_random_model_costs_more_than_the_bound(tmp_path, seed, case):
    chip, form = case
    model = random_model(seed, nodes=8, inputs=6, differences=seed % 2 == 1, teams=seed % 3)
    api.emit(model, "c", tmp_path, optimize=form, chip=chip, coded=3 * (form == "mixed"))
    firmware = Firmware(
        CHIPS[chip], [tmp_path / "model.c"], tmp_path, [["-Os", "-O2", "-O0", "-Os"][seed % 4]]
    )
    rows = hostile_rows(400, 6, seed)
    costs = firmware.run("model_predict_int", rows).costs
    assert costs.max() <= firmware.worst_case("model_predict_int") <= 2.5 * costs.max()
    assert firmware.worst_case("model_predict_int", [dict(enumerate(rows[0].tobytes()))]) == costs[0]


@pytest.mark.parametrize("firmware", [(chip, "-Os") for chip in CHIPS], indirect=True, ids=" ".join)
def test_an_input_is_known_where_it_has_passed_a_test_for_equality(firmware):
    assert (
        firmware.worst_case("pinned")
        == firmware.run("pinned", np.arange(9, dtype="<i4")[:, None]).costs.max()
    )


@pytest.mark.parametrize("firmware", [(chip, "-Os") for chip in CHIPS], indirect=True, ids=" ".join)
def test_calls_of_a_short_function_leave_no_states_and_follow_the_memory_that_it_reads(firmware, monkeypatch):
    monkeypatch.setattr("dapgc.chips.worst_case._MOST_FORKS", 50)
    worst = firmware.run("repeated", np.array([[-1], [1]], "<i4")).costs.max()
    assert firmware.worst_case("repeated") == worst


def signed(byte):
    return byte - 256 * (byte > 127)


MEANINGS = {
    "INT_ADD": operator.add,
    "INT_SUB": operator.sub,
    "INT_MULT": operator.mul,
    "INT_AND": operator.and_,
    "INT_OR": operator.or_,
    "INT_XOR": operator.xor,
    "INT_LEFT": operator.lshift,
    "INT_RIGHT": operator.rshift,
    "INT_SRIGHT": lambda a, b: signed(a) >> b,
    "INT_2COMP": lambda a, _: -a,
    "INT_NEGATE": lambda a, _: ~a,
    "INT_EQUAL": operator.eq,
    "INT_NOTEQUAL": operator.ne,
    "INT_LESS": operator.lt,
    "INT_LESSEQUAL": operator.le,
    "INT_SLESS": lambda a, b: signed(a) < signed(b),
    "INT_SLESSEQUAL": lambda a, b: signed(a) <= signed(b),
    "INT_CARRY": lambda a, b: a + b > 255,
    "INT_SCARRY": lambda a, b: not -128 <= signed(a) + signed(b) < 128,
    "INT_SBORROW": lambda a, b: not -128 <= signed(a) - signed(b) < 128,
}


@pytest.mark.parametrize("name", MEANINGS)
def test_known_bits_hold_for_every_value_of_the_unknown_ones(name):
    rng, abstract = np.random.default_rng(0), operation(name, 1, 1)
    numbers = rng.integers(256, size=(3000, 4)) >> rng.choice([0, 0, 0, 5, 8], (3000, 4))
    for a, b, a_hidden, b_hidden in numbers.tolist():
        truth = MEANINGS[name](a, b) & 255
        ones, open_bits = abstract((a & ~a_hidden, a_hidden), (b & ~b_hidden, b_hidden))
        assert truth & ~open_bits == ones
        assert abstract((a, 0), (b, 0)) == (truth, 0)
