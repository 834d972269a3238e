"""Emitted C on emulated chips, and the harness's own measurements."""

import numpy as np
import pytest

from dapgc.chips.catalog import CHIPS
from dapgc.chips.firmware import Firmware
from dapgc.chips.stream_costs import window_bound
from dapgc.emit.emit_options import EmitOptions
from dapgc.emit.rendering import render
from dapgc.emit.stamp import write_files
from dapgc.errors import DapgcError
from dapgc.lowering import lower
from dapgc.lowering.measure_table import lower_stream
from dapgc.verify import known_answers, verify
from dapgc.verify.runners.chip_streams import ChipStream
from dapgc.verify.stream_cases import StreamCases, StreamComparison
from dapgc.verify.verdict import Check
from tests.emitted import emit_c
from tests.random_models import random_model
from tests.test_stream_code import stream_model
from tests.verify_models import RARE, emit_with_edit, miscompile, rare_model, with_other_operator

MODEL = rare_model()

# A thousand no-ops, each of two bytes and one cycle, and a stack frame of known size.
RULER = """
#include <stdint.h>
int table[25] = {1};
int ruler(const int32_t *row) { __asm__ volatile(".rept 1000\\nnop\\n.endr"); return 0; }
int nothing(const int32_t *row) { return 0; }
int deep(const int32_t *row) { volatile char frame[300]; frame[0] = 1; return table[row[0]]; }
int repeat(const int32_t *row) { for (int32_t i = row[0]; i; i--) __asm__ volatile("nop"); return 0; }
int total(const int32_t *row) { long n = 0; for (int i = 0; i < 21; i++) n += row[i]; return n % 30011; }
int crash(const int32_t *row) { if (row[0]) ((void (*)(void))(row[0] & 0xfffe))(); return 0; }
"""


@pytest.fixture(scope="module", params=CHIPS)
def ruler(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ruler")
    (folder / "ruler.c").write_text(RULER)
    return Firmware(CHIPS[request.param], [folder / "ruler.c"], folder)


def column(*values):
    return np.array(values, np.int32)[:, None]


def test_costs_are_exact(ruler):
    # Setting the result and returning: two instructions, or on AVR 1 + 1 + 4 cycles.
    least = 6 if ruler.chip.name == "avr" else 2
    assert ruler.run("nothing", column(0, 0)).costs.tolist() == [least] * 2
    assert ruler.run("ruler", column(*range(40))).costs.tolist() == [least + 1000] * 40
    one, two, many = ruler.run("repeat", column(1, 2, 50_001)).costs
    assert many == one + 50_000 * (two - one)


def test_flash_ram_and_stack_are_those_of_the_entry_point_alone(ruler):
    assert ruler.footprint("ruler")[0] - ruler.footprint("nothing")[0] == 2000
    assert ruler.footprint("nothing")[1] == 0
    assert ruler.footprint("deep")[1] == (50 if ruler.chip.name == "avr" else 100)
    assert 300 <= ruler.run("deep", column(0)).stack <= 312
    assert ruler.run("nothing", column(0)).stack <= 2


def test_more_rows_than_fit_in_flash_arrive_intact(ruler):
    rng = np.random.default_rng(0)
    rows = rng.integers(0, 2**26, (2500, 21), np.int32) * (rng.random((2500, 21)) < 0.7)
    assert ruler.run("total", rows).classes.tolist() == (rows.sum(axis=1) % 30011).tolist()


def test_a_row_that_repeats_has_its_own_result_each_time(ruler):
    counts = np.array([5, 1, 5, 5, 9, 1, 2, 9])
    one, two = ruler.run("repeat", column(1, 2)).costs
    assert ruler.run("repeat", column(*counts)).costs.tolist() == (one + (counts - 1) * (two - one)).tolist()


def test_a_wild_jump_ends_the_run_at_its_row(ruler):
    assert len(ruler.run("crash", column(0, 0, 1, 0)).classes) == 2
    assert len(ruler.run("crash", column(0, 0xFFFE, 0)).classes) == 1


@pytest.mark.parametrize("level", ["-O0", "-Os", "-Ofast"])
@pytest.mark.parametrize("chip", CHIPS)
def test_both_forms_agree_on_every_chip_with_values_past_16_bits(chip, level):
    rows = np.array(
        [[load, 0, -3.4, 2, 1_700_127_000, 9] for load in (32_767, 32_768, 65_536, 99_000)], np.float32
    )
    verdict = verify(MODEL, rows, chip=chip, cflags=[level])
    assert verdict.ok, verdict
    assert [check.rows for check in verdict.checks] == [verdict.generated_rows + 4] * 2
    for check in verdict.checks:
        assert [usage.entry for usage in check.usage] == ["model_predict_int", "model_predict"]
        assert all(usage.ram == 0 < usage.mean <= usage.worst for usage in check.usage)


@pytest.mark.parametrize(("chip", "seed"), [("cortex-m0", 4), ("avr", 5)])
def test_random_graphs_agree_on_chips(chip, seed):
    verdict = verify(random_model(seed, nodes=6, inputs=4), chip=chip)
    assert verdict.ok and not any(check.unchecked for check in verdict.checks), verdict


@pytest.mark.parametrize(("chip", "seed"), [("cortex-m0", 0), ("cortex-m4", 2), ("avr", 3)])
def test_differences_agree_on_chips(chip, seed):
    model = random_model(seed, nodes=10, inputs=9, differences=True)
    assert any(len(value.feature.slots) == 2 for value in lower(model).values.values())
    verdict = verify(model, chip=chip)
    assert verdict.ok, verdict


@pytest.mark.parametrize(
    ("chip", "flags"), [("avr", "-mmcu=atmega328p -flto -std=c99"), ("cortex-m4", "-mfloat-abi=soft -x c++")]
)
def test_files_run_with_the_users_own_flags_and_their_self_test(tmp_path, chip, flags):
    options = EmitOptions("gauge", "size", self_test=True)
    write_files(render(MODEL, "c", options, known_answers=known_answers(MODEL)), tmp_path)
    verdict = verify(MODEL, chip=chip, cflags=flags.split(), files=tmp_path)
    assert verdict.ok, verdict


def test_a_miscompiled_node_is_named_on_a_chip(monkeypatch):
    miscompile(monkeypatch, with_other_operator(MODEL))
    checks = verify(MODEL, chip="cortex-m0").checks
    assert all(check.failure.message.startswith(f"node {RARE} has accumulator") for check in checks)


def test_an_edited_file_fails_on_a_chip(tmp_path):
    emit_with_edit(MODEL, with_other_operator(MODEL), "c", tmp_path)
    (check,) = verify(MODEL, chip="avr", files=tmp_path).checks
    assert check.differences
    assert check.failure.node == RARE


def test_a_row_too_large_for_the_chip_is_refused(tmp_path):
    (tmp_path / "ruler.c").write_text(RULER)
    uno = Firmware(CHIPS["avr"], [tmp_path / "ruler.c"], tmp_path, ["-mmcu=atmega328p"])
    with pytest.raises(DapgcError, match="RAM"):
        uno.run("nothing", np.zeros((1, 490), np.int32))


@pytest.mark.parametrize(
    ("chip", "package"), [("cortex-m0", "gcc-arm-none-eabi"), ("avr", "gcc-avr avr-libc simavr")]
)
def test_a_missing_toolchain_names_its_packages(monkeypatch, tmp_path, chip, package):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(DapgcError, match=f"apt install {package}"):
        verify(MODEL, chip=chip)


@pytest.mark.parametrize("chip", ["cortex-m0", "avr"])
def test_one_push_of_each_kind_bounds_every_place_in_a_window(chip, tmp_path):
    model = stream_model(8, 11, ("highest",))
    source = emit_c(model, tmp_path, chip=chip)
    firmware = Firmware(CHIPS[chip], [source], tmp_path)
    states = (dict(enumerate(place.to_bytes(4, "little", signed=True))) for place in range(-3, 8))
    pushes = [firmware.worst_case("m_push_int", (state, {})) for state in states]
    assert window_bound(firmware, "m_push_int", model.stream) == (sum(pushes), pushes[-1])


def test_a_batch_of_recordings_too_short_for_a_window_runs_on_a_chip(tmp_path):
    model = stream_model(8, 4, ("highest",))
    firmware = Firmware(CHIPS["cortex-m0"], [emit_c(model, tmp_path)], tmp_path)
    cases = StreamCases(lower_stream(model), np.ones((5, 4)), np.zeros(1, np.intp), np.arange(5), "generated")
    pushing, check = ChipStream(firmware, "m", "int32"), Check("c")
    pushing.compare(cases, StreamComparison(check))
    assert list(pushing.usage) == ["m_push_int", "m_push"] and not check.differences
