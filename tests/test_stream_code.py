"""Emitted streams against a sample-at-a-time reference, and what `verify` makes of faults in them."""

import ctypes
import re

import numpy as np
import pytest
from msgspec.structs import replace

from dapgc import api
from dapgc.chips.catalog import CHIPS
from dapgc.chips.firmware import Firmware
from dapgc.chips.stream_costs import window_bound
from dapgc.emit.emit_options import EmitOptions
from dapgc.emit.rendering import render
from dapgc.emit.stamp import write_files
from dapgc.emit.targets import TARGETS
from dapgc.encoding.windows import WindowCutter
from dapgc.errors import DapgcError
from dapgc.lowering import lower, row_probabilities
from dapgc.model import Deployment, Model, Point
from dapgc.model.breaks import Breaks
from dapgc.model.features import Window
from dapgc.model.graph import Bid, Graph, Leaf, Node, Step, Team
from dapgc.model.interpreter import trace
from dapgc.model.measures import KINDS, PAIRED, Measure, band_numbers
from dapgc.model.ops import Op
from dapgc.model.schema import Kind, Schema, Slot
from dapgc.model.stream import Channel, Stream
from dapgc.model.validity import check_model
from dapgc.verify import known_answers, verify
from dapgc.verify.inputs.recordings import generated_log
from tests.emitted import STRICT, emit_c, load_c, load_script, pointer, run
from tests.random_models import with_gradings
from tests.streams import slow_measures

SLOTS = (
    Slot("a */", Kind.NUMBER, exponent=0),
    Slot("clock", Kind.IGNORED),
    Slot("b", Kind.NUMBER, exponent=-6),
    Slot("c", Kind.NUMBER, exponent=3),
)
CHANNELS = (
    Channel(0, -1000, 3, 8000, -90, 100),
    Channel(2, -20, 7, 77, 0, 99),
    Channel(3, -40000, -2, 9, -99, 99),
)


def stream_model(window, hop, kinds=tuple(KINDS)):
    """A node and a graded team that read each kind of measure, on channels and scales drawn at random."""
    rng, measures = np.random.default_rng(window), []
    for kind in kinds:
        channel, scale = int(rng.integers(3)), int(rng.integers(min(window.bit_length() - 2, 3)))
        numbers = band_numbers(window >> scale) if kind == "band" else range(1, 17)
        number = int(rng.choice(numbers)) * (kind in ("part", "band"))
        measures.append(Measure(kind, 0, 0, 2) if kind in PAIRED else Measure(kind, channel, scale, number))
    measures.sort(key=lambda each: (each.channel, each.scale))
    stream = Stream(SLOTS, window, hop, CHANNELS, tuple(measures or [Measure("level", 0)]), Breaks())
    schema, features = Schema(stream.columns(), "class", ("x", "y", "z")), []
    values, starts = generated_log(stream)
    measured, _ = WindowCutter(stream, range(len(measures))).add(
        values.clip(-1e9, 1e9).astype(np.float32), starts
    )
    for slot in range(len(measures)):
        low, high = np.quantile(measured[:, slot] / schema.slots[slot].unit, [0.1, 0.9]).astype(int).tolist()
        features.append(Window(slot, low, high + 1, 1, max((high + 1 - low).bit_length() - 7, 0), 0))
    leaves = [Leaf(label, (1.0, 2.0, 3.0)) for label in range(3)]
    graph = Graph(leaves[1])
    if measures:
        programs = [tuple(Step(Op.ADD, i) for i in range(len(features))[start::3]) for start in range(3)]
        team = Team(tuple(Bid(program, 0, leaf) for program, leaf in zip(programs, leaves, strict=True)))
        graph = with_gradings(rng, Graph(0, (Node((Step(Op.ADD, 0),), 2, leaves[0], 1),), (team,)), 3)
    model = Model(schema, tuple(features), (Point(graph),), stream=stream)
    check_model(model)
    return model


def noisy_rows(count):
    rng = np.random.default_rng(0)
    rows = (
        rng.normal(0, [600, 1, 1, 90_000], (count, 4))
        * rng.choice([0.01, 1], count // 50).repeat(50)[:, None]
    )
    return np.where(rng.random(rows.shape) < 0.1, np.nan, rows).astype(np.float32)


@pytest.mark.parametrize(("window", "hop"), [(4, 1), (21, 21), (70, 9), (16, 37)])
def test_each_language_answers_at_the_end_of_each_window(window, hop, tmp_path):
    model, rows = stream_model(window, hop), noisy_rows(300)
    windows, graph = slow_measures(model.stream, rows, {0}), lower(model).graph
    paths = {end: trace(graph, model.features, model.schema, raw) for raw, end in windows}
    classes = [paths[at].leaf.label if at in paths else -1 for at in range(len(rows))]
    shares = [list(row_probabilities(graph, path)) for path in paths.values()]
    answers = known_answers(model)

    library, state = load_c(model, tmp_path, answers=answers), ctypes.create_string_buffer(b"\xa5" * 4096)
    library.m_reset(state)
    assert library.m_last_proba(state, None) == -1
    assert [library.m_push(state, pointer(row)) for row in rows] == classes
    assert library.m_predict(pointer(rows)) == classes[window - 1]

    python, vectors = (load_script(model, lang, answers) for lang in ("python", "numpy"))
    stream, names = python.Stream(), python.COLUMNS
    found = [stream.push(dict(zip(names, row, strict=True))) for row in rows.astype(str).tolist()]
    assert found == [None if each < 0 else "xyz"[each] for each in classes]
    assert stream.last_proba() == shares[-1] and python.predict_proba(rows[:window]) == shares[0]
    stream = vectors.Stream()
    assert stream.push(rows).tolist() == list(filter(None, found))
    assert stream.ends.tolist() == list(paths) and stream.last_proba().tolist() == shares
    assert vectors.predict_proba([rows[:window]] * 20).tolist() == shares[:1] * 20
    assert vectors.predict([]).tolist() == []
    assert library.m_self_test() == python.self_test() == vectors.self_test() == 0


@pytest.mark.parametrize(
    ("window", "hop", "kinds"),
    [(33, 40, tuple(KINDS)), (8, 4, ()), (6, 6, ("level",)), (4096, 4096, ("band", "part"))],
)
def test_verify_agrees_under_sanitizers(window, hop, kinds):
    flags = ["-O0", *STRICT, "-fsanitize=address,undefined"]
    verdict = verify(stream_model(window, hop, kinds), noisy_rows(200), cflags=flags)
    assert verdict.ok and len(verdict.checks) == 6 and verdict.windows > 20, str(verdict)


@pytest.mark.parametrize(
    ("chip", "window", "hop", "int_type", "form"),
    [
        ("avr", 37, 40, "int16", "size"),
        ("cortex-m0", 16, 8, "int8", "speed"),
        ("cortex-m4", 10, 4, "int32", "size"),
    ],
)
def test_a_chip_agrees_and_keeps_its_bound(chip, window, hop, int_type, form, tmp_path):
    model = stream_model(window, hop)
    api.emit(model, "c", tmp_path, chip=chip, int_type=int_type, optimize=form, self_test=True)
    verdict = verify(model, noisy_rows(600), files=tmp_path, cflags=["-std=c99", *STRICT])
    assert verdict.ok and not verdict.checks[0].unchecked, str(verdict)
    usage = verdict.checks[0].usage[0]
    assert usage.worst <= usage.bound < 1.5 * usage.worst and usage.push_worst <= usage.push_bound
    assert 0 < usage.state - 2 * (3 * window + len(KINDS)) <= 10 and usage.ram == usage.state


def test_counts_of_samples_beside_a_buffer_on_the_stack_are_bounded_in_few_states(tmp_path, monkeypatch):
    monkeypatch.setattr("dapgc.chips.worst_case._MOST_FORKS", 3000)
    model = stream_model(128, 64, ("rises", "crossings", "change", "rises"))
    kinds = [("rises", 0, 0), ("crossings", 0, 2), ("change", 1, 1), ("rises", 2, 0)]
    stream = replace(model.stream, measures=tuple(Measure(*each) for each in kinds))
    model = replace(model, stream=stream, schema=replace(model.schema, slots=stream.columns()))
    firmware = Firmware(CHIPS["avr"], [emit_c(model, tmp_path, chip="avr")], tmp_path)
    assert window_bound(firmware, "m_push_int", stream).push > 4 * 128


def test_limits_cover_the_whole_pipeline(tmp_path):
    model, notes = stream_model(16, 8, ("spread", "rises")), []
    api.emit(model, "c", tmp_path, chip="cortex-m0", max_flash=2000, note=notes.append)
    flash, latency = (
        int(each.replace(",", "")) for each in re.findall(r"([\d,]+) (?:bytes|instr)", notes[0])
    )
    limited = replace(model, deployment=Deployment("cortex-m0", max_flash=flash, max_latency=latency - 1))
    (check,) = verify(limited, files=tmp_path).checks
    assert (check.usage[0].flash, check.usage[0].bound) == (flash, latency)
    assert len(check.broken_limits) == 1 and "model_push_int may take" in check.broken_limits[0]


FAULTS = [
    ("c", r"\(int\)x_at\[1\] - ", "(int)x_at[1] - 1 - ", "'change of"),
    ("c", r"\d+(, \d, 0, /\* 'rises)", r"0\1", "'rises of"),
    ("c", "span = 2047u", "span = 2046u", "the result"),
    ("c", "next = 8;", "next = 9;", "answered, though no window ends"),
    ("c", r"(probabilities alone \*/\n    if .*?[<>]=? )(-?\d+)", r"\1\2 + 1", "node 0"),
    ("python", r"x\[i \+ 1\] > x", "x[i + 1] >= x", "'rises of"),
    ("python", "HOP = 16, 8", "HOP = 16, 9", "gave no answer"),
    ("python", "if a < 2:", "if a < 3:", "node 0"),
    ("numpy", "-1000, 1047", "-1000, 1046", "the result"),
]


@pytest.mark.parametrize(("lang", "pattern", "fault", "message"), FAULTS)
def test_a_planted_fault_is_caught(lang, pattern, fault, message, tmp_path):
    model = stream_model(16, 8)
    highest = tuple(Measure("highest", 0) if m.kind in PAIRED else m for m in model.stream.measures)
    stream = replace(model.stream, measures=highest)
    model = replace(model, stream=stream, schema=replace(model.schema, slots=stream.columns()))
    files = render(model, lang, EmitOptions())
    write_files({name: re.sub(pattern, fault, text) for name, text in files.items()}, tmp_path)
    (check,) = verify(model, files=tmp_path, cflags=["-O0"]).checks
    assert check.differences and message in check.failure.message


def test_the_self_test_sees_a_wrong_routine(tmp_path):
    model = stream_model(16, 8)
    source = emit_c(model, tmp_path, answers=known_answers(model))
    source.write_text(source.read_text().replace("(16 * doublings)", "(15 * doublings)"))
    run("gcc", "-shared", "-fPIC", source, "-o", tmp_path / "m.so")
    assert ctypes.CDLL(str(tmp_path / "m.so")).m_self_test() == 1


def test_a_log_is_cut_at_its_breaks_and_read_as_written(tmp_path):
    lines = [f"{at % 7},{at},NA,{at * at}" + "\n" * (at == 29) for at in range(50)]
    (tmp_path / "log.csv").write_text("a */,clock,b,c\n" + "\n".join(lines) + "\n")
    model = stream_model(16, 8)
    api.emit(model, "python", tmp_path)
    alone, verdict = (api.verify(model, data, files=tmp_path) for data in (None, tmp_path / "log.csv"))
    # Thirty samples have two windows, and twenty have one.
    assert verdict.ok and verdict.windows - alone.windows == 3 and verdict.checks[0].verbatim_rows == 50


def test_only_what_is_used_is_emitted_and_bad_input_is_refused(tmp_path):
    model = stream_model(8, 4, ("rises",))
    for lang in TARGETS:
        text = "".join(render(model, lang, EmitOptions()).values()).lower()
        assert "rises(" in text and not re.search(r"cosines|logarithm|mean\(", text)
    with pytest.raises(DapgcError, match="uint8 cannot hold column"):
        render(stream_model(8, 4), "c", EmitOptions(int_type="uint8"))
    with pytest.raises(ValueError, match="a window has 8 samples, not 7"):
        load_script(model, "python").predict(noisy_rows(50)[:7])
    with pytest.raises(ValueError, match=r"\(n, 8, 4\)"):
        load_script(model, "numpy").predict(noisy_rows(50)[:8])
