"""Rust, JavaScript and MicroPython give the interpreter's answers, and `verify` sees where they do not."""

import re
import shutil

import numpy as np
import pytest
from msgspec.structs import replace
from playwright.sync_api import sync_playwright

from dapgc import api
from dapgc.emit.emit_options import EmitOptions
from dapgc.emit.python.module_parts import script_rows
from dapgc.emit.rendering import render
from dapgc.emit.stamp import write_files
from dapgc.errors import DapgcError
from dapgc.lowering import lower, row_probabilities
from dapgc.model import Deployment
from dapgc.model.features import Equals, Window
from dapgc.model.graph import Node, Step
from dapgc.model.interpreter import trace
from dapgc.model.ops import Op
from dapgc.model.schema import Kind, Slot
from dapgc.verify import verify
from tests.emitted import expected, graded_copy, leaf, linear_model, make_model, run, team_model
from tests.random_models import random_model, random_rows
from tests.streams import slow_measures
from tests.test_new_feature import MODEL as WITH_A_NEW_FEATURE
from tests.test_one_answer import with_schema
from tests.test_stream_code import noisy_rows, stream_model
from tests.toolchains import in_micropython, in_node, in_rust, needs_micropython
from tests.verify_models import centroid_model

NEW = ("rust", "javascript")
ODD_TEXTS = ('"\\', "*/ // \n\u2028 ${x} `", "caf\xe9 \U0001f427 \u202e", "</script>\0", "__proto__")


def any_model(seed):
    nodes, teams = seed % 4 * 4, seed % 3
    return random_model(seed, nodes, classes=2 + seed, differences=seed > 2, teams=teams, graded=seed % 2 > 0)


def rows_of(model, count=60):
    return random_rows(np.random.default_rng(0), model.schema.slots, model.features, count)


def windows_of(model, rows):
    """The class and the probabilities of each window, and the sample at which it ends."""
    graph = lower(model).graph
    windows = slow_measures(model.stream, rows, {0})
    paths = [trace(graph, model.features, model.schema, raw) for raw, _ in windows]
    return [
        [end, path.leaf.label, list(row_probabilities(graph, path))]
        for (_, end), path in zip(windows, paths, strict=True)
    ]


@pytest.mark.parametrize(
    "model",
    [*map(any_model, range(8)), WITH_A_NEW_FEATURE, graded_copy(team_model(0, 10, 300, 15, 0.3))],
    ids=range(10),
)
def test_verify_holds_random_models_equal(model):
    verdict = verify(model, rows_of(model, 200), langs=NEW)
    assert verdict.ok, str(verdict)
    assert [(check.name, check.rows > 200) for check in verdict.checks] == [(lang, True) for lang in NEW]


@pytest.mark.parametrize(("seed", "edition"), [(0, "2015"), (5, "2018"), (7, "2021")])
def test_rust_is_a_clean_module_and_a_clean_crate(seed, edition, tmp_path):
    model = any_model(seed)
    rows, each = rows_of(model), "ROWS.iter().map(|row| {}).collect::<Vec<_>>()".format
    shares = each("m::predict_proba(row).map(f64::from)")
    expression = f"({each('m::predict(row)')}, {shares}, m::self_test())"
    found = in_rust(model, tmp_path, expression, rows, "--edition", edition, "-O", self_test=True)
    assert found == [*expected(model, rows), 0]
    run("rustc", "-D", "warnings", "--crate-type=lib", "--emit=metadata", "m.rs", cwd=tmp_path)
    text = (tmp_path / "m.rs").read_text()
    assert "#![no_std]" in text and not re.search("unsafe|std::|extern", text)


@pytest.mark.parametrize("int_type", ["uint8", "int16"])
def test_rust_takes_the_integer_type_that_the_model_was_trained_for(int_type, tmp_path):
    model = replace(centroid_model(0, 6, 4, 2), deployment=Deployment(int_type=int_type))
    (path,) = api.emit(model, "rust", tmp_path)
    assert f"pub type Int = {int_type[0]}{int_type.strip('uint')};" in path.read_text()
    assert verify(model, files=path).ok
    with pytest.raises(DapgcError, match="int8 cannot hold"):
        api.emit(model, "rust", tmp_path, int_type="int8")


@pytest.mark.parametrize("seed", [0, 2, 5, 7])
@pytest.mark.parametrize("language", ["javascript", pytest.param("micropython", marks=needs_micropython)])
def test_a_script_gives_the_interpreters_answers(language, seed, tmp_path):
    model = any_model(seed)
    rows = rows_of(model)
    classes, shares = expected(model, rows)
    data = script_rows(model.schema, rows).tolist()
    if language == "javascript":
        expression = "[data.map(m.predict), data.map(m.predictProba), m.selfTest()]"
        found = in_node(model, tmp_path, expression, data, self_test=True)
    else:
        expression = "[list(map(m.predict, data)), list(map(m.predict_proba, data)), m.self_test()]"
        found = in_micropython(model, tmp_path, expression, data, self_test=True)
    assert found == [[model.schema.labels[each] for each in classes], shares, 0]


@needs_micropython
def test_micropython_runs_a_large_model_and_a_small_one_in_a_boards_memory(tmp_path):
    rows = np.random.default_rng(0).integers(0, 256, (5, 300)).astype(np.float32)
    large = linear_model(0, 300, 150, 120, 1)
    found = in_micropython(large, tmp_path, "list(map(m.predict_class, data))", rows.tolist(), heap="64M")
    assert found == expected(large, rows)[0]
    small, many = centroid_model(0, 6, 4, 2), "{m.predict([x / 7, x % 256, 9, 99]) for x in range(3000)}"
    assert in_micropython(small, tmp_path, f"len({many})", heap="128K") > 1


@pytest.mark.parametrize(("window", "hop"), [(4, 1), (70, 9), (16, 37)])
@pytest.mark.parametrize("language", [*NEW, pytest.param("micropython", marks=needs_micropython)])
def test_a_stream_answers_at_the_end_of_each_window(language, window, hop, tmp_path):
    model, rows = stream_model(window, hop), noisy_rows(150)
    if language == "rust":
        answer = "Some((at, s.push(row)?, s.last_proba()?.map(f64::from)))"
        pushed = f"ROWS.iter().enumerate().filter_map(|(at, row)| {answer}).collect::<Vec<_>>()"
        expression = f"{{ let mut s = m::Stream::new(); ({pushed}, m::self_test()) }}"
        found = in_rust(model, tmp_path, expression, rows, self_test=True)
    elif language == "javascript":
        pushed = "data.map((row, at) => [at, s.pushClass(row), s.lastProba()]).filter((each) => each[1] >= 0)"
        found = in_node(
            model,
            tmp_path,
            f"[((s) => {pushed})(new m.Stream()), m.selfTest()]",
            rows.tolist(),
            self_test=True,
        )
    else:
        pushed = (
            "[at, s.push_class(row), s.last_proba()] for s in [m.Stream()] for at, row in enumerate(data)"
        )
        expression = f"[[each for each in ({pushed}) if each[1] is not None], m.self_test()]"
        found = in_micropython(model, tmp_path, expression, rows.tolist(), self_test=True)
    assert found == [windows_of(model, rows), 0]


FAULTS = [
    (
        "rust",
        r"if a < threshold \{ watch(.*)\n    a < threshold",
        r"if a < threshold { watch\1\n    a <= threshold",
        "",
    ),
    ("rust", r"sums\[at\] > sums", "sums[at] >= sums", "where the interpreter gives"),
    ("rust", "22016", "22015", "probability"),
    ("rust", r"else \{ self.into\(\) \}", "else { self ^ 1 }", "predict_int"),
    ("javascript", "return a < threshold;", "return a <= threshold;", ""),
    ("javascript", r"sum > sums", "sum >= sums", "where the interpreter gives"),
    ("javascript", "22016", "22015", "probability"),
    (
        "javascript",
        r"clamp\(units, -LARGEST, LARGEST\) \| 0",
        "Math.round(clamp(units, -LARGEST, LARGEST))",
        "",
    ),
]
STREAM_FAULTS = [
    ("rust", r"self.next -= HOP as isize", "self.next -= HOP as isize - 1", "no window ends"),
    ("rust", r"16 \* doublings", "15 * doublings", "the result"),
    ("javascript", "copyWithin[(]0, HOP", "copyWithin(0, HOP - 1", "the result"),
    ("javascript", r"16 \* doublings", "15 * doublings", "the result"),
]


@pytest.mark.parametrize(("lang", "pattern", "fault", "message"), FAULTS + STREAM_FAULTS)
def test_a_planted_fault_is_caught(lang, pattern, fault, message, tmp_path):
    is_stream = (lang, pattern, fault, message) in STREAM_FAULTS
    model = stream_model(16, 8) if is_stream else centroid_model(0, 6, 4, 2)
    files = render(model, lang, EmitOptions())
    write_files({name: re.sub(pattern, fault, text) for name, text in files.items()}, tmp_path)
    (check,) = verify(model, files=tmp_path).checks
    assert check.differences and message in "".join(check.failure.lines()), check


@pytest.mark.parametrize(
    ("lang", "old", "new", "problem"),
    [
        ("rust", '"c1"', '"c9"', "LABELS are not"),
        ("javascript", '"c1"', '"c9"', "LABELS are not"),
        ("rust", "fn when", "fun when", "rustc failed: error"),
        ("rust", "a.abs_diff(low) * multiplier", "u32::MAX + a.abs_diff(low) * multiplier", "panicked"),
        ("javascript", "function leaf", "function leaves", "ReferenceError: leaf is not defined"),
    ],
)
def test_edited_code_that_does_not_run_fails_cleanly(lang, old, new, problem, tmp_path):
    model = any_model(5)
    path, *_ = api.emit(model, lang, tmp_path)
    path.write_text(path.read_text().replace(old, new))
    assert problem in verify(model, files=path).checks[0].problems[1]


def test_a_language_without_its_toolchain_is_skipped_unless_it_is_asked_for(monkeypatch, tmp_path):
    model = any_model(1)
    monkeypatch.setattr(
        "shutil.which", lambda name, found=shutil.which: None if name == "rustc" else found(name)
    )
    paths = [api.emit(model, lang, tmp_path)[0] for lang in NEW]
    verdict = verify(model, files=tmp_path)
    assert (
        verdict.ok and len(verdict.checks) == 1 and "Skipped rust: rustc is not on PATH." in verdict.lines()
    )
    assert verdict.as_json()["skipped"] == {"rust": "rustc is not on PATH"}
    for asked in {"langs": NEW}, {"files": paths[0]}:
        with pytest.raises(DapgcError, match="cannot check rust: rustc is not on PATH"):
            verify(model, **asked)
    assert "is stale" in str(verify(any_model(2), files=tmp_path).checks[0].problems)
    with pytest.raises(DapgcError, match="rust code cannot be run on avr"):
        verify(model, langs=["rust"], chip="avr")


def odd_model():
    slots = [Slot(text, Kind.CATEGORY, ODD_TEXTS) for text in ODD_TEXTS]
    features = [Equals(at, at) for at in range(5)]
    nodes = [Node((Step(Op.ADD, at),), 1, at + 1 if at < 4 else leaf(0, 5), leaf(at, 5)) for at in range(5)]
    return make_model(slots, features, nodes, ODD_TEXTS)


def test_users_text_stays_text(tmp_path):
    model, rows = odd_model(), [dict.fromkeys(ODD_TEXTS, text) for text in ODD_TEXTS]
    assert verify(model, langs=NEW).ok
    expression = "data.map((row) => m.predict(Object.fromEntries(row)))"
    assert in_node(model, tmp_path, expression, [list(row.items()) for row in rows]) == list(ODD_TEXTS)
    labels = in_rust(model, tmp_path, "m::LABELS.map(str::as_bytes)", np.zeros((0, 5)), "-A", "dead_code")
    assert labels == [list(text.encode()) for text in ODD_TEXTS]


@pytest.mark.parametrize(
    ("label_type", "labels", "spelled"),
    [
        ("bool", ["False", "True"], ["boolean false", "boolean true"]),
        ("int", ["-1", str(2**63 + 1)], ["number -1", f"bigint {2**63 + 1}"]),
        ("float", ["2.5", "inf"], ["number 2.5", "number Infinity"]),
    ],
)
def test_javascript_labels_have_the_type_that_was_trained_on(label_type, labels, spelled, tmp_path):
    nodes = [Node((Step(Op.ADD, 0),), 1, leaf(0), leaf(1))]
    model = make_model([Slot("v", Kind.NUMBER, exponent=0)], [Window(0, 0, 9, 1, 0, 0)], nodes, labels)
    model = with_schema(model, label_type=label_type)
    assert in_node(model, tmp_path, "[[0], [1]].map(m.predict).map((x) => `${typeof x} ${x}`)") == spelled
    assert verify(model, files=tmp_path).ok


def test_javascript_runs_in_a_browser(tmp_path):
    model, stream = any_model(7), stream_model(16, 8)
    rows, samples = rows_of(model), noisy_rows(50)[:16]
    for name, each in ("rows", model), ("stream", stream):
        api.emit(each, "javascript", tmp_path, name=name)
    (tmp_path / "index.html").write_text("<!doctype html><title>Test</title>")
    script = """async ([rows, samples]) => [
        rows.map((await import("./rows.mjs")).predictProba),
        (await import("./stream.mjs")).predictProba(samples)]"""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        said = []
        page.on("console", said.append)
        page.route("**/*", lambda route: route.fulfill(path=tmp_path / route.request.url.rpartition("/")[2]))
        page.goto("http://localhost/index.html")
        found = page.evaluate(script, [script_rows(model.schema, rows).tolist(), samples.tolist()])
    assert found == [expected(model, rows)[1], windows_of(stream, samples)[0][2]] and not said


def test_the_type_declarations_take_right_calls_and_refuse_wrong_ones(tmp_path):
    api.emit(centroid_model(0, 3, 2), "javascript", tmp_path, name="rows", self_test=True)
    api.emit(stream_model(16, 8), "javascript", tmp_path, name="stream")
    api.emit(odd_model(), "javascript", tmp_path, name="odd")
    (tmp_path / "main.mts").write_text("""
        import * as rows from "./rows.mjs";
        import * as odd from "./odd.mjs";
        import { Stream } from "./stream.mjs";
        const label: "c0" | "c1" | "c2" = rows.predict({ x0: 1, x1: null });
        const numbers: number[] = [...rows.predictProba(new Float32Array(2)), rows.selfTest()];
        const answer: string | undefined = new Stream().push([1, "2", null, 4]) ?? odd.LABELS[0];
        // @ts-expect-error
        rows.predict({ x0: 1 });
        // @ts-expect-error
        const early: string = new Stream().push([1, 2, 3, 4]);
    """)
    run("tsc", "--strict", "--noEmit", "--module", "node16", "--lib", "es2020", "main.mts", cwd=tmp_path)


def test_no_name_of_the_rust_can_be_that_of_a_users_constant():
    (text,) = render(stream_model(16, 8), "rust", EmitOptions()).values()
    own = re.findall(r"^(?:static|const) ([A-Z_0-9]+)", text, re.MULTILINE)
    assert len(own) > 8 and not [name for name in own if re.match("(SLOT|CATEGORY|CLASS|EXPONENT)_", name)]
