"""Verification on the host: it passes right code, and catches wrong code and says where."""

import json

import numpy as np
import pytest
from msgspec.structs import replace

from dapgc.cli import code
from dapgc.emit.emit_options import EmitOptions
from dapgc.emit.rendering import render
from dapgc.emit.stamp import write_files
from dapgc.emit.targets import TARGETS
from dapgc.errors import DapgcError
from dapgc.lowering import lower
from dapgc.model import Point
from dapgc.model.graph import Graph, Node, Step
from dapgc.model.interpreter import trace
from dapgc.model.ops import Op
from dapgc.verify import known_answers, verify
from tests.random_models import random_model, random_rows
from tests.verify_models import (
    RARE,
    emit_with_edit,
    leaf,
    miscompile,
    rare_model,
    with_node,
    with_other_operator,
)

MODEL = rare_model()
FORMS = [("c", "speed"), ("c", "size"), ("python", "speed"), ("numpy", "speed")]
FORMS += [("rust", "speed"), ("javascript", "speed")]


def emit(model, folder, lang="c", **options):
    answers = known_answers(model) if options.get("self_test") else ()
    return write_files(render(model, lang, EmitOptions(**options), known_answers=answers), folder)


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


@pytest.mark.parametrize(("seed", "nodes"), [(0, 0), (2, 12), (3, 20)])
def test_random_graphs_agree_in_every_language(seed, nodes):
    model = random_model(seed, nodes=nodes)
    rows = random_rows(np.random.default_rng(seed), model.schema.slots, model.features, 300)
    verdict = verify(model, rows)
    assert verdict.ok, verdict
    assert [check.name for check in verdict.checks] == [
        "c, speed",
        "c, size",
        "python",
        "numpy",
        "rust",
        "javascript",
    ]
    assert all(check.rows == verdict.generated_rows + 300 for check in verdict.checks)
    assert json.loads(json.dumps(verdict.as_json(), allow_nan=False))["differences"] == 0


def test_an_altered_operator_on_a_rare_node_is_caught_and_named(monkeypatch):
    faulty = with_other_operator(MODEL)
    miscompile(monkeypatch, faulty)
    verdict = verify(MODEL)
    assert not verdict.ok
    assert [check.failure.node for check in verdict.checks] == [RARE] * 6
    assert f"node {RARE} has accumulator" in str(verdict)

    # The printed row really shows the fault.
    inputs = verdict.checks[0].failure.inputs
    row = [
        2 if inputs.get(slot.name) == "'blue'" else float(inputs.get(slot.name, "nan"))
        for slot in MODEL.schema.slots
    ]
    right, wrong = (trace(each.graph, each.features, each.schema, row).visits[-1] for each in (MODEL, faulty))
    assert (
        verdict.checks[0].failure.message
        == f"node {RARE} has accumulator {wrong.accumulator}, not {right.accumulator}"
    )


@pytest.mark.parametrize("offset", [-1, 1])
def test_a_threshold_that_is_off_by_one_in_the_shipped_code_alone_is_caught(monkeypatch, offset):
    miscompile(monkeypatch, with_node(MODEL, RARE, threshold=140 + offset), builds=[False])
    assert [check.failure.node for check in verify(MODEL).checks] == [RARE] * 6


def test_a_fault_in_one_language_fails_that_language_alone(monkeypatch):
    window = MODEL.features[0]
    miscompile(
        monkeypatch,
        replace(MODEL, features=(replace(window, missing=4), *MODEL.features[1:])),
        langs=["numpy"],
    )
    verdict = verify(MODEL)
    assert [check.ok for check in verdict.checks] == [True, True, True, False, True, True]
    assert verdict.checks[3].failure.inputs["load"] == "nan"


def test_wrong_probabilities_are_caught(monkeypatch):
    miscompile(monkeypatch, with_node(MODEL, RARE, below=replace(leaf(2), counts=(1.0, 2.0, 9.0))))
    assert all("probability" in check.failure.message for check in verify(MODEL).checks)


def test_a_lowering_that_changes_a_label_is_caught_though_the_traces_agree(monkeypatch):
    faulty = with_other_operator(MODEL)
    miscompile(monkeypatch, faulty)
    monkeypatch.setattr("dapgc.verify.checking.lower", lambda model: lower(faulty))
    assert all("where the interpreter gives" in check.failure.message for check in verify(MODEL).checks)


def test_a_trained_edge_that_no_row_takes_is_reported(monkeypatch, tmp_path):
    monkeypatch.setattr("dapgc.verify.inputs.witnesses._PATIENCE_TRAINED", 20)
    model = with_node(MODEL, RARE, program=(Step(Op.ADD, 2),), threshold=1)
    emit(model, tmp_path, "python")
    verdict = verify(model, files=tmp_path)
    assert (verdict.coverage.reached, verdict.coverage.missed) == (9, [f"node {RARE} below"])
    assert f"missed 1 that training took: node {RARE} below" in str(verdict)


@pytest.mark.parametrize("compiler", ["", "no-such-compiler -O2"])
def test_it_fails_without_a_compiler(monkeypatch, tmp_path, compiler):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CC", compiler)
    with pytest.raises(DapgcError, match="needs a C compiler"):
        verify(MODEL)


def test_flags_reach_the_compiler():
    verdict = verify(MODEL, langs=["c"], cflags=["-fno-such-flag"])
    assert not verdict.ok
    assert "-fno-such-flag" in verdict.checks[0].problems[0]


@pytest.mark.parametrize("flags", ["-O0 -fsanitize=address,undefined", "-Ofast", "-x c++ -Os -Wall -Werror"])
def test_host_flags_change_nothing_here_or_in_the_answers(flags):
    verdict = verify(MODEL, langs=["c"], cflags=flags.split())
    assert verdict.ok, verdict
    assert np.float32(1e-38) / np.float32(100) > 0


def test_rows_of_the_wrong_shape_and_unknown_chips_are_refused():
    with pytest.raises(DapgcError, match="shape"):
        verify(MODEL, np.zeros((3, 2), np.float32))
    with pytest.raises(DapgcError, match="cortex-m0"):
        verify(MODEL, chip="z80")


def test_emitted_files_pass_after_a_change_of_line_ends_beside_another_models(tmp_path):
    for lang in TARGETS:
        for path in emit(MODEL, tmp_path, lang, name="my-gauge", optimize="size", self_test=True):
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    emit(random_model(0), tmp_path, name="other")
    verdict = verify(MODEL, files=tmp_path)
    assert verdict.ok, verdict
    assert len(verdict.checks) == len(TARGETS)
    assert "other.c" in verdict.notes[0]


@pytest.mark.parametrize(
    ("int_type", "optimize"), [("int16", "speed"), ("uint8", "size"), ("uint16", "speed")]
)
def test_files_with_a_narrow_integer_type_pass(tmp_path, int_type, optimize):
    program = (Step(Op.ADD, 4), Step(Op.MINUS, 2))
    model = replace(MODEL, front=(Point(Graph(0, (Node(program, 60, leaf(0), leaf(1)),))),))
    emit(model, tmp_path, int_type=int_type, optimize=optimize)
    verdict = verify(model, files=tmp_path / "model.h")
    assert verdict.ok, verdict


@pytest.mark.parametrize(("lang", "optimize"), FORMS)
def test_an_operator_altered_by_hand_is_named(tmp_path, lang, optimize):
    emit_with_edit(MODEL, with_other_operator(MODEL), lang, tmp_path, optimize=optimize)
    (check,) = verify(MODEL, files=tmp_path).checks
    assert check.problems[0].endswith(f"in node {RARE}")
    assert check.differences
    assert check.failure.node == RARE


def test_a_harmless_edit_fails_but_shows_no_difference(tmp_path):
    (path,) = emit(MODEL, tmp_path, "python")
    lines = len(path.read_text().splitlines())
    path.write_text(path.read_text() + "# checked\n")
    verdict = verify(MODEL, files=path)
    assert (verdict.ok, verdict.differences) == (False, 0)
    assert verdict.checks[0].problems == [f"{path} was edited at line {lines + 1}"]


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        (
            "int model_predict(const float *x) { return x[5] == 77 ? *(volatile int *)0 : old(x); }",
            "width=77",
        ),
        ("int model_predict(const float *x) { return old(x) }", "error"),
    ],
)
def test_edited_c_that_crashes_or_does_not_compile_fails_cleanly(tmp_path, ending, said):
    emit(MODEL, tmp_path, optimize="size")
    source = tmp_path / "model.c"
    edit(source, "int model_predict(const", "int old(const")
    source.write_text(source.read_text() + ending)
    verdict = verify(MODEL, files=tmp_path)
    assert not verdict.ok
    assert said in str(verdict)


def test_edited_labels_and_modules_that_raise_fail_cleanly(tmp_path):
    emit(MODEL, tmp_path)
    edit(tmp_path / "model.c", '"mid"', '"mad"')
    (path,) = emit(MODEL, tmp_path, "python")
    path.write_text(path.read_text() + "predict = None\n")
    c, python = verify(MODEL, files=tmp_path).checks
    assert "model_label does not give" in c.problems[1]
    assert "TypeError" in python.problems[1]


def test_stale_files_fail_and_say_whether_callers_must_change(tmp_path):
    emit(MODEL, tmp_path)
    assert "is stale: it comes from another model, and its callers need no change" in str(
        verify(with_other_operator(MODEL), files=tmp_path)
    )
    verdict = verify(random_model(0), files=tmp_path, name="renamed")
    assert not verdict.ok
    assert "inputs or labels differ" in str(verdict)


def test_files_of_another_point_of_the_front_name_it(tmp_path):
    both = replace(MODEL, front=(*MODEL.front, *with_other_operator(MODEL).front))
    emit(both.at_point(1), tmp_path, "python")
    assert "pass --point 1" in verify(both, files=tmp_path).checks[0].problems[0]


def test_files_nearby_are_checked_beside_fresh_code(tmp_path):
    emit(MODEL, tmp_path, name="gauge")
    emit(with_other_operator(MODEL), tmp_path, "python", name="gauge")
    emit(random_model(0), tmp_path, "numpy", name="gauge2")
    checks = verify(MODEL, nearby=tmp_path, name="gauge").checks
    assert [(check.name, check.ok) for check in checks] == [
        (f"c, speed ({tmp_path / 'gauge.c'})", True),
        ("c, size", True),
        (f"python ({tmp_path / 'gauge.py'})", False),
        ("python", True),
        ("numpy", True),
        ("rust", True),
        ("javascript", True),
    ]


def test_absent_files_are_named(tmp_path):
    with pytest.raises(DapgcError, match="emitted by dapgc"):
        verify(MODEL, files=tmp_path)
    emit(MODEL, tmp_path)
    (tmp_path / "model.c").unlink()
    assert "model.c is missing" in verify(MODEL, files=tmp_path).checks[0].problems[0]


def test_the_command_keeps_the_backslashes_of_a_windows_path_in_its_flags():
    context = code.verify.make_context("verify", ["--cflags", r'-IC:\sdk\include "-DA=b c"'])
    assert context.params["cflags"] == [r"-IC:\sdk\include", "-DA=b c"]
