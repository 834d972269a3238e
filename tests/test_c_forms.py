"""The mixed form, C for one chip, and the flash that each form takes."""

import re
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from dapgc.chips.catalog import CHIPS
from dapgc.chips.firmware import Firmware
from dapgc.emit.c.pruning import settled
from dapgc.emit.c.sources import classifier_values, source_file
from dapgc.emit.emit_options import C_CHIPS, EmitOptions
from dapgc.emit.interface import integer_range, interface
from dapgc.emit.rendering import render
from dapgc.emit.stamp import read_stamp, write_files
from dapgc.emit.templates import fill_in
from dapgc.errors import DapgcError
from dapgc.lowering import lower, size_in_bytes
from dapgc.model.features import Window
from dapgc.model.graph import Bid, Graph, Node, Step, Team
from dapgc.model.model_file import load
from dapgc.model.ops import Op
from dapgc.verify import verify
from tests.emitted import (
    STRICT,
    as_integers,
    check_c,
    emit_c,
    expected,
    graded_copy,
    leaf,
    linear_model,
    load_c,
    make_model,
    number_slots,
    run,
    team_model,
    with_graph,
)
from tests.random_models import random_model
from tests.test_c_teams import mixed_tables
from tests.test_emit_answers import rows_for

TESTS = Path(__file__).parent


def with_unused_columns():
    """Its bytes are read in place, and some between them not at all."""
    model = linear_model(5, 15, 14, 15, 7)
    features = [replace(feature, slot=1 + feature.slot * 3) for feature in model.features]
    return make_model(number_slots(46), features, model.graph.nodes, model.schema.labels)


def shifted_family():
    """Many columns share a window that starts below 0."""
    model = linear_model(6, 70, 6, 20, 5)
    features = [Window(feature.slot, -40, 300, 3, 2, 9) for feature in model.features]
    return make_model(model.schema.slots, features, model.graph.nodes, model.schema.labels)


MODELS = {
    "every kind": (lambda: random_model(3, nodes=14, teams=3, differences=True, graded=True), "int32"),
    "not graded": (lambda: random_model(4, nodes=12, teams=2), "int32"),
    "team tables": (mixed_tables, "int32"),
    "stored": (lambda: graded_copy(linear_model(0, 15, 14, 15, 7)), "int16"),
    "in place": (lambda: graded_copy(linear_model(1, 16, 14, 16, 7)), "uint8"),
    "in place with gaps": (with_unused_columns, "uint8"),
    "far codes": (lambda: linear_model(2, 70, 14, 60, 2, shared=False), "uint8"),
    "wide": (lambda: linear_model(3, 300, 10, 30, 5), "uint8"),
    "shifted family": (shifted_family, "int32"),
}


@pytest.mark.parametrize(("number", "name"), list(enumerate(MODELS)))
def test_any_share_of_code_gives_the_interpreters_answers(number, name, tmp_path):
    make, int_type = MODELS[name]
    model = make()
    rows = rows_for(model, 60)
    if int_type == "uint8":
        rows = np.nan_to_num(rows, nan=9)
    answers, count = expected(model, rows), len(lower(model).vertices)
    assert len(set(answers[0])) > 1
    chips = [None, *C_CHIPS] * 4
    for coded, chip in zip((1, count // 2, count - 1, count), chips[number:], strict=False):
        options = {"optimize": "mixed", "coded": coded, "chip": chip, "int_type": int_type}
        check_c(load_c(model, tmp_path / str(coded), **options), model, rows, answers, int_type)


@pytest.mark.parametrize(
    ("name", "chip", "coded"),
    [
        ("every kind", "avr", 5),
        ("in place", "cortex-m0", 6),
        ("wide", "cortex-m0", 9),
        ("team tables", "cortex-m4", 4),
    ],
)
def test_mixed_files_for_a_chip_run_on_it_within_their_bound(name, chip, coded, tmp_path):
    make, int_type = MODELS[name]
    model = make()
    rows = np.nan_to_num(rows_for(model, 12), nan=9)
    source = emit_c(model, tmp_path, optimize="mixed", coded=coded, chip=chip, int_type=int_type)
    firmware = Firmware(CHIPS[chip], [source], tmp_path)
    done = firmware.run("m_predict_int", as_integers(model, rows, int_type))
    classes, _ = expected(model, rows)
    assert done.classes.tolist() == firmware.run("m_predict", rows).classes.tolist() == classes
    assert done.costs.max() <= firmware.worst_case("m_predict_int")


def long_sums():
    """Nodes and a team read many inputs of two families, between other steps."""
    rng = np.random.default_rng(0)
    features = [Window(i, -40 * (i % 2), 200, 1, 2, 9) for i in range(700)] + [Window(0, 0, 9, 5, 0, 0)]

    def program(*others):
        read = rng.choice(700, rng.integers(60, 90), replace=False).tolist()
        steps = [Step(rng.choice([Op.ADD, Op.MINUS]), i, int(rng.integers(1, 4))) for i in read]
        return *steps[:30], *others, *steps[30:]

    nodes = [Node(program(Step(Op.MIN, 700)), 600, i + 1, 9 if i % 2 else leaf(0, 3)) for i in range(9)]
    team = Team(tuple(Bid(program(), 7 * label - 7, leaf(label, 3)) for label in range(3)))
    blank = make_model(number_slots(700), features, [], "abc")
    return graded_copy(with_graph(blank, Graph(0, tuple(nodes), (team,))))


def test_a_host_scales_a_wide_row_whole_and_a_chip_as_it_reads(tmp_path):
    model = long_sums()
    rows = rows_for(model, 40)
    answers = expected(model, rows)
    check_c(load_c(model, tmp_path, ["-O0"]), model, rows, answers)
    assert {0, 2} <= set(answers[0]), "only the team gives class 2"
    run("clang", "-xc++", "-std=c++11", *STRICT, "-fsyntax-only", tmp_path / "m.c")
    on_host = run("gcc", "-E", "-P", tmp_path / "m.c")
    assert on_host.count("code_0(") + on_host.count("code_1(") < 50 and model.graph.instructions > 600
    firmware = Firmware(CHIPS["cortex-m0"], [tmp_path / "m.c"], tmp_path, ["-O0"])
    assert firmware.run("m_predict", rows).classes.tolist() == answers[0]


@pytest.mark.parametrize(
    ("seed", "int_type", "flags"),
    [(0, "int32", ["-Ofast", "-march=native"]), (1, "int16", ["-O2"]), (2, "uint8", ["-O3"])],
)
def test_a_row_that_is_scaled_whole_may_have_gaps_and_any_windows(seed, int_type, flags, tmp_path):
    rng, model = np.random.default_rng(seed), linear_model(seed, 90, 4, 60, 1)
    slots = [replace(slot, exponent=int(rng.integers(-3, 3))) for slot in number_slots(140)]
    lows = rng.integers(0 if int_type == "uint8" else -300, 100, 90).tolist()
    features = [
        Window(slot, low, low + int(rng.integers(90, 150)), 3, 1, int(rng.integers(99)))
        for slot, low in zip(rng.integers(10, 130, 90).tolist(), lows, strict=True)
    ]
    model = make_model(slots, features, model.graph.nodes, model.schema.labels)
    rows = rows_for(model, 60)
    rows = np.nan_to_num(rows, nan=9) if int_type == "uint8" else rows
    check_c(load_c(model, tmp_path, flags, int_type=int_type), model, rows, expected(model, rows), int_type)
    first, count = re.search(
        r"m_word\(in, floats, (\d+) \+ i\).*?int32_t row\[(\d+)\]", (tmp_path / "m.c").read_text(), re.S
    ).groups()
    used = lower(model).used_slots
    assert used[0] <= int(first) < int(first) + int(count) <= used[-1] + 1


def test_a_batch_scales_many_like_columns_in_a_loop(tmp_path):
    model = linear_model(2, 40, 6, 40, 2)
    rows = rows_for(model, 40)
    check_c(load_c(model, tmp_path), model, rows, expected(model, rows))
    assert "family_0[i].slot" in (tmp_path / "m.c").read_text()


def test_an_unoptimised_build_holds_one_copy_of_the_graph(tmp_path):
    source = emit_c(MODELS["every kind"][0](), tmp_path)
    for level, copies in ("-O0", 1), ("-Os", 0):
        run("gcc", level, "-c", source, cwd=tmp_path)
        assert run("nm", tmp_path / "m.o").count("m_classify") == copies


@pytest.mark.parametrize(("count", "in_vectors"), [(31, True), (511, False)])
def test_a_batch_is_a_loop_where_a_row_visits_few_of_many_nodes(count, in_vectors):
    def onward(index):
        return index if index < count else leaf(index % 2)

    programs = (tuple(Step(Op.ADD, (i + k) % 16) for k in range(6)) for i in range(count))
    nodes = [Node(each, 200 + i, onward(2 * i + 1), onward(2 * i + 2)) for i, each in enumerate(programs)]
    model = make_model(number_slots(16), [Window(slot, 0, 255, 1, 0, 0) for slot in range(16)], nodes)
    assert ("m_walk_block" in render(model, "c", EmitOptions("m"))["m.c"]) == in_vectors


def test_mixed_files_are_traced_and_verified_from_their_stamp(tmp_path):
    model = random_model(4, nodes=6, inputs=4, teams=2, graded=True)
    options = EmitOptions("m", "mixed", chip="cortex-m0", coded=3)
    files = render(model, "c", options)
    assert read_stamp(files["m.c"]).options == options
    write_files(files, tmp_path)
    verdict = verify(model, files=tmp_path, chip="host")
    assert verdict.ok, verdict


def test_more_code_takes_more_flash_and_less_time(tmp_path):
    model = linear_model(0, 16, 24, 10, 7)
    rows, flash, cost = as_integers(model, rows_for(model, 30)), [], []
    for coded in (0, 4, 12, 24):
        source = emit_c(model, tmp_path / str(coded), optimize="mixed", coded=coded, chip="cortex-m0")
        firmware = Firmware(CHIPS["cortex-m0"], [source], source.parent)
        flash.append(firmware.footprint("m_predict_int")[0])
        cost.append(firmware.run("m_predict_int", rows).costs.mean())
    assert flash == sorted(flash) and cost == sorted(cost, reverse=True) and cost[0] > 2 * cost[-1]


@pytest.mark.parametrize(("columns", "heaviest"), [(16, 7), (400, 3)])
def test_a_step_on_a_byte_takes_about_three_instructions(columns, heaviest, tmp_path):
    rng = np.random.default_rng(0)
    chosen = rng.choice(columns, min(columns, 40), replace=False).tolist()
    program = tuple(Step(Op.ADD if i % 3 else Op.MINUS, i, 1 + i % heaviest) for i in chosen)
    features = [Window(slot, 0, 255, 1, 0, 0) for slot in range(columns)]
    model = make_model(number_slots(columns), features, [Node(program, 99, leaf(0), leaf(1))])
    source = emit_c(model, tmp_path, chip="cortex-m0", int_type="uint8")
    done = Firmware(CHIPS["cortex-m0"], [source], tmp_path).run(
        "m_predict_int", np.ones((1, columns), np.uint8)
    )
    assert done.costs[0] <= 2.7 * len(program) + 10


@pytest.mark.parametrize("chip", ["cortex-m0", "cortex-m4"])
def test_the_interpreter_of_nodes_teams_and_every_operator_takes_at_most_512_bytes(chip, tmp_path):
    model = random_model(3, nodes=40, inputs=14, teams=3, graded=True)
    small = (
        Window(f.slot, -300, 900 + i, 3, 4, i) if type(f) is Window else f
        for i, f in enumerate(model.features)
    )
    model = replace(model, features=tuple(small))
    source = emit_c(model, tmp_path, optimize="size", chip=chip)
    flash, _ = Firmware(CHIPS[chip], [source], tmp_path).footprint("m_predict_int")
    assert flash <= size_in_bytes(model.graph, model.features) + 512


@pytest.mark.parametrize("form", ["speed", "size"])
def test_a_chips_file_has_no_other_machines_code_and_nothing_unused(form):
    for model in (
        MODELS["every kind"][0](),
        linear_model(0, 15, 14, 15, 7),
        team_model(0, 9, 3, 7, graded=True),
    ):
        text = render(model, "c", EmitOptions("m", form, chip="cortex-m0"))["m.c"]
        assert "#if" not in text
        names = re.findall(r"^(?:#define |(?:M_INLINE|M_APART|static) .*?)\b([mM]_\w+)[ (\[]", text, re.M)
        assert [name for name in names if len(re.findall(rf"\b{name}\b", text)) < 2] == []


def test_known_conditions_are_settled_and_others_stay():
    text = "#if A\na\n#elif B\n#if C\nb\n#else\nc\n#endif\n#else\nd\n#endif\ne\n"
    assert settled(text, {"A": False, "B": True}) == "#if C\nb\n#else\nc\n#endif\ne\n"
    assert settled(text, {"A": True}) == "a\ne\n"
    assert settled(text, {"A": False, "B": False, "C": True}) == "d\ne\n"


@pytest.mark.parametrize("options", [{}, {"optimize": "size"}, {"optimize": "mixed", "coded": 3}], ids=str)
def test_the_integer_entry_points_can_be_printed_alone(options, tmp_path):
    plan = lower(MODELS["every kind"][0]())
    values = classifier_values(
        plan,
        settings := EmitOptions("m", **options),
        integer_range(plan.model, settings.int_type),
        traced=False,
        floats=False,
    )
    (tmp_path / "m.h").write_text(
        fill_in(
            "c/header.j2", plan, **values, **interface(plan.model.schema, plan.used_slots), bytes=0, known=[]
        )
    )
    (tmp_path / "m.c").write_text(text := source_file(plan, "c/classifier.j2", values))
    run("gcc", "-std=c99", *STRICT, "-c", "m.c", cwd=tmp_path)
    assert re.findall(r" T (\w+)", run("nm", tmp_path / "m.o")) == ["m_predict_int", "m_predict_proba_int"]
    assert "m_units" not in text


def test_options_that_name_no_form_or_chip_are_refused():
    for options in ({"chip": "z80"}, {"coded": 3}, {"optimize": "mixed", "coded": -1}):
        with pytest.raises(DapgcError, match=r"chip|coded"):
            EmitOptions(**options)


def test_the_readmes_sample_is_what_emit_prints():
    text = render(load(TESTS / "penguins.model"), "c", EmitOptions(chip="cortex-m0"))["model.c"]
    assert f"```c\n{text}```" in (TESTS.parent / "README.md").read_text(), "emit tests/penguins.model again"
    assert text.count("\n") <= 125
