"""Building and calling emitted code, and models of the shapes that the emit tests need."""

import ctypes
import subprocess
import types

import numpy as np

from dapgc.emit.emit_options import INT_TYPES, EmitOptions
from dapgc.emit.python.module_parts import script_rows
from dapgc.emit.rendering import render
from dapgc.emit.stamp import write_files
from dapgc.lowering import lower, row_probabilities
from dapgc.model import Model, Point
from dapgc.model.features import Window
from dapgc.model.graph import Bid, Graph, Leaf, Node, Step, Team
from dapgc.model.interpreter import to_integer, trace
from dapgc.model.ops import Op
from dapgc.model.schema import MISSING, Kind, Schema, Slot
from dapgc.model.validity import check_model
from tests.random_models import random_model, with_gradings

STRICT = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror"]
FORMS = ("speed", "size")


def run(*command, cwd=None):
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, cwd=cwd, check=False
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def emit_c(model, folder, name="m", answers=(), **options):
    files = render(model, "c", EmitOptions(name, self_test=bool(answers), **options), known_answers=answers)
    return write_files(files, folder)[1]


def load_script(model, lang, answers=(), traced=False):
    options = EmitOptions("m", self_test=bool(answers))
    (text,) = render(model, lang, options, known_answers=answers, traced=traced).values()
    module = types.ModuleType("m")
    exec(compile(text, "m.py", "exec"), module.__dict__)
    return module


def load_c(model, folder, flags=("-O1",), **options):
    source = emit_c(model, folder, **options)
    run("gcc", "-std=c99", *STRICT, *flags, "-fPIC", "-c", source, "-o", folder / "m.o")
    # Linking with -Ofast would make this whole process flush subnormals.
    run("gcc", "-shared", folder / "m.o", "-o", folder / "m.so")
    library = ctypes.CDLL(str(folder / "m.so"))
    library.m_label.restype = ctypes.c_char_p
    return library


def pointer(array):
    return array.ctypes.data_as(ctypes.c_void_p)


def as_integers(model, rows, int_type="int32"):
    slots = model.schema.slots
    wide = np.array(
        [[to_integer(s, raw) for s, raw in zip(slots, row, strict=True)] for row in rows.tolist()]
    )
    lowest, highest = INT_TYPES[int_type]
    return np.where(wide == MISSING, lowest, wide.clip(lowest + (lowest < 0), highest)).astype(int_type)


def expected(model, rows):
    """Classes by the model's own graph, and probabilities by its plan."""
    plan = lower(model).graph
    rows = rows.tolist()
    classes = [trace(model.graph, model.features, model.schema, row).leaf.label for row in rows]
    paths = (trace(plan, model.features, model.schema, row) for row in rows)
    return classes, [list(row_probabilities(plan, path)) for path in paths]


def check_c(library, model, rows, answers, int_type="int32"):
    classes, chances = answers
    integers = as_integers(model, rows, int_type)
    assert [library.m_predict(pointer(row)) for row in rows] == classes
    assert [library.m_predict_int(pointer(row)) for row in integers] == classes
    batch = np.full(len(rows) + 1, -1, np.intc)
    library.m_predict_batch(pointer(rows), ctypes.c_size_t(len(rows)), pointer(batch))
    assert batch.tolist() == [*classes, -1]
    floats, parts = np.zeros_like(chances, np.float32), np.zeros_like(chances, np.uint16)
    for i, label in enumerate(classes):
        assert library.m_predict_proba(pointer(rows[i]), pointer(floats[i])) == label
        assert library.m_predict_proba_int(pointer(integers[i]), pointer(parts[i])) == label
    assert floats.tolist() == chances == (parts / 32768).tolist()


def check_scripts(model, rows, answers):
    classes, chances = answers
    labels = [model.schema.labels[index] for index in classes]
    rows = script_rows(model.schema, rows)
    python, vectors = load_script(model, "python"), load_script(model, "numpy")
    assert [python.predict(row) for row in rows.tolist()] == labels == vectors.predict(rows).tolist()
    assert [python.predict_proba(row) for row in rows] == chances == vectors.predict_proba(rows).tolist()


def check_everywhere(model, rows, folder, flags=("-O1",)):
    rows = np.ascontiguousarray(rows, np.float32)
    answers = expected(model, rows)
    check_scripts(model, rows, answers)
    for form in FORMS:
        check_c(load_c(model, folder / form, flags, optimize=form), model, rows, answers)
    return answers[0]


def leaf(label, classes=2):
    return Leaf(label, tuple(float(1 + 9 * (index == label)) for index in range(classes)))


def make_model(slots, features, nodes, labels=("no", "yes")):
    graph = Graph(0 if nodes else leaf(1, len(labels)), tuple(nodes))
    model = Model(Schema(tuple(slots), "class", tuple(labels)), tuple(features), (Point(graph),))
    check_model(model)
    return model


def team_model(seed, columns, bids, heaviest, density=1.0, shared=True, graded=False):
    """One team of every class, with weights of mostly small size, as the default search makes."""
    rng = np.random.default_rng(seed)
    shift = (columns * heaviest // 400).bit_length()
    features = [Window(i, 0, 255 if shared else 150 + i % 100, 1, shift, 0) for i in range(columns)]
    counts, built = (1.0,) * bids, []
    for label in range(bids):
        weights = rng.normal(0, heaviest / 2.5, columns).round().clip(-heaviest, heaviest).astype(int)
        weights *= rng.random(columns) < density
        program = tuple(
            Step(Op.ADD if w > 0 else Op.MINUS, i, abs(w)) for i, w in enumerate(weights.tolist()) if w
        )
        offset = int(rng.integers(-50, 50) - weights.sum() * features[0].bounds[1] // 2)
        built.append(Bid(program, offset, Leaf(label, counts)))
    graph = Graph(0, (), (Team(tuple(built)),))
    schema = Schema(tuple(number_slots(columns)), "class", tuple(f"c{label:03}" for label in range(bids)))
    return with_graph(
        Model(schema, tuple(features), ()), with_gradings(rng, graph, bids) if graded else graph
    )


def with_graph(model, graph):
    model = Model(model.schema, model.features, (Point(graph),))
    check_model(model)
    return model


def graded_copy(model):
    return with_graph(model, with_gradings(np.random.default_rng(0), model.graph, len(model.schema.labels)))


def number_slots(count):
    return [Slot(f"x{index}", Kind.NUMBER, exponent=0) for index in range(count)]


def linear_model(seed, columns, nodes, steps, heaviest, shared=True):
    """Weighted sums of byte-sized columns, as the default search makes."""
    rng = np.random.default_rng(seed)
    features = [
        Window(i, 0, 255 if shared else 150 + i % 100, 1, 0, 0 if shared else i % 7) for i in range(columns)
    ]
    built = []
    for node in random_model(seed, nodes=nodes, classes=10).graph.nodes:
        chosen = np.sort(rng.choice(columns, rng.integers((steps + 2) // 3, steps + 1), replace=False))
        program = tuple(
            Step(rng.choice([Op.ADD, Op.MINUS]), int(i), int(rng.integers(1, heaviest + 1))) for i in chosen
        )
        middle = sum(100 * step.weight * (1 if step.op is Op.ADD else -1) for step in program)
        built.append(Node(program, middle + int(rng.integers(-50, 50)), node.below, node.above))
    return make_model(number_slots(columns), features, built, [str(label) for label in range(10)])
