"""Emitted code builds wherever users put it, whatever the graph's shape and the table's names."""

import itertools
import os
import re
from pathlib import Path

import numpy as np
import pytest

from dapgc.emit.emit_options import EmitOptions
from dapgc.emit.rendering import render
from dapgc.errors import DapgcError
from dapgc.model.features import Difference, Equals, Window
from dapgc.model.graph import Node, Step
from dapgc.model.ops import Op
from dapgc.model.schema import Kind, Slot
from tests.emitted import (
    FORMS,
    STRICT,
    check_everywhere,
    emit_c,
    leaf,
    linear_model,
    load_c,
    load_script,
    make_model,
    number_slots,
    run,
    team_model,
)
from tests.random_models import random_model

ARM = ["arm-none-eabi-gcc", "-mthumb", "-mcpu=cortex-m0"]
AVR = ["avr-gcc", "-mmcu=atmega328p"]
BYTES = [Window(slot, 0, 255, 1, 0, 0) for slot in range(2)]


def shapes():
    return [
        random_model(1, nodes=0),
        random_model(3, nodes=8, inputs=10),
        linear_model(0, 15, 4, 15, 7),
        linear_model(0, 90, 3, 9, 3),
        make_model(
            number_slots(2),
            [Difference(0, -90, 90, 1, 0, 5, 1, 0, 255), *BYTES],
            [Node((Step(Op.ADD, 0), Step(Op.ADD, 1)), 99, leaf(0), leaf(1))],
        ),
        team_model(0, 9, 34, 15, graded=True),
        random_model(4, nodes=3, inputs=3, teams=2, graded=True),
    ]


@pytest.fixture(scope="module")
def every_combination(tmp_path_factory):
    """One source file that includes every model's, so that any symbol without its prefix would clash."""
    folder = tmp_path_factory.mktemp("combinations")
    text = "#define min(a, b) @\n#define max(a, b) @\n#define abs(a) @\n"
    options = itertools.product(
        enumerate(shapes()), FORMS, ("int32", "int16", "uint16", "uint8"), (False, True)
    )
    for index, ((shape, model), form, int_type, self_test) in enumerate(options):
        if shape not in (1, 6) or int_type == "int32":
            answers = [([1.0] * len(model.schema.slots), 0)] * self_test
            source = emit_c(model, folder, f"m{index}", answers, optimize=form, int_type=int_type)
            text += f'#include "{source.name}"\n'
    (folder / "all.c").write_text(text)
    return folder / "all.c"


@pytest.mark.parametrize("compiler", [["gcc"], ["clang"], ARM, AVR], ids=lambda words: words[0])
@pytest.mark.parametrize("language", [["-std=c99"], ["-xc++", "-std=c++11"]], ids=["c99", "c++"])
def test_every_option_combination_is_clean(every_combination, compiler, language):
    run(*compiler, *language, *STRICT, "-fsyntax-only", every_combination)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "build",
    [["gcc", "-O3"], ["clang", "-O2"], [*ARM, "-O0"], [*ARM, "-Os"], [*AVR, "-Os"]],
    ids=lambda words: words[0] + words[-1],
)
def test_it_needs_no_library_float_routine_or_mutable_global(form, build, tmp_path):
    sources = [emit_c(model, tmp_path, f"m{i}", optimize=form) for i, model in enumerate(shapes())]
    (tmp_path / "all.c").write_text("".join(f'#include "{source.name}"\n' for source in sources))
    run(*build, "-std=c99", *STRICT, "-c", "all.c", cwd=tmp_path)
    symbols = re.findall(r" (\w) (\S+)", run("nm", tmp_path / "all.o"))
    assert not [name for kind, name in symbols if kind in "bBdDC"]
    assert all(re.match(r"m\d_", name) for kind, name in symbols if kind in "TR")
    # An AVR's multiplications and start-up copy come from the compiler's own libgcc.
    needed = [name for kind, name in symbols if kind == "U"]
    assert all(re.fullmatch(r"__(u?s?mul\w*[hs]i3|do_copy_data)", name) for name in needed), needed
    run(*build, "-ffreestanding", "-nostdlib", "-Wl,--entry=m1_predict", "all.o", "-lgcc", cwd=tmp_path)


def test_two_models_share_a_program_a_header_and_threads(tmp_path):
    for name, form, threshold in (("a", "speed", 10), ("b", "size", 200)):
        model = make_model(number_slots(2), BYTES, [Node((Step(Op.ADD, 0),), threshold, leaf(0), leaf(1))])
        emit_c(model, tmp_path, name, optimize=form)
    (tmp_path / "other.c").write_text(
        '#include "a.h"\n#include "b.h"\n'
        "void *count(void *value) {\n"
        "    int32_t row[2] = {*(int *)value, 0};\n"
        "    int i, total = 0;\n"
        "    for (i = 0; i < 100000; i++) total += a_predict_int(row) + b_predict_int(row);\n"
        "    *(int *)value = total;\n"
        "    return 0;\n"
        "}\n"
    )
    (tmp_path / "main.cpp").write_text(
        '#include <pthread.h>\n#include <stdio.h>\n#include "a.h"\n#include "a.h"\n#include "b.h"\n'
        'extern "C" void *count(void *);\n'
        "int main() {\n"
        "    int x = 100, y = 250;\n"
        "    pthread_t thread;\n"
        "    pthread_create(&thread, 0, count, &x), count(&y), pthread_join(thread, 0);\n"
        '    printf("%d %d %s %s", x, y, a_label(A_CLASS_YES), b_label(B_CLASS_YES));\n'
        "}\n"
    )
    run("gcc", "-pthread", "a.c", "b.c", "other.c", "main.cpp", "-o", "main", cwd=tmp_path)
    assert run(tmp_path / "main") == "100000 200000 yes yes"


def chain(length):
    nodes = [
        Node((Step(Op.ADD, i % 2),), 1 + i // 6, leaf(i % 3, 3), i + 1 if i + 1 < length else leaf(0, 3))
        for i in range(length)
    ]
    return make_model(number_slots(2), BYTES, nodes, "abc")


def diamonds(count):
    nodes = []
    for i in range(count):
        join = 3 * i + 3 if i + 1 < count else leaf(2, 3)
        nodes += [
            Node((Step(Op.ADD, 0),), 100 + i, 3 * i + 1, 3 * i + 2),
            Node((Step(Op.ADD, 1),), 1 + i, leaf(0, 3), join),
            Node((Step(Op.ADD, 1),), 2 + i, leaf(1, 3), join),
        ]
    return make_model(number_slots(2), BYTES, nodes, "abc")


@pytest.mark.parametrize(("shape", "count"), [(chain, 1500), (diamonds, 40)])
def test_deep_graphs_give_linear_output(shape, count, tmp_path):
    rows = [[0, 0], [120, 30], [200, 30], [240, 245], [255, 255]]
    assert len(set(check_everywhere(shape(count), rows, tmp_path, ["-O0"]))) > 1
    for lang in ("c", "python", "numpy"):
        half, whole = (
            sum(map(len, render(shape(n), lang, EmitOptions()).values())) for n in (count // 2, count)
        )
        assert whole < 2.2 * half


COLUMNS = [
    "int",
    "lambda",
    "np",
    "a b",
    "a_b",
    "A_B_2",
    "temp °C",
    "a*/b",
    "/*",
    "end\\",
    "温度",
    '"""',
    "{{ x }}",
]
LABELS = [
    '3" pipe',
    "??/",
    "two\nlines",
    "10",
    "2",
    "-1",
    "01",
    "1",
    "NA",
    "None",
    "",
    "é\u202e7",
    "x" * 5000,
]


@pytest.mark.parametrize("form", FORMS)
def test_awkward_names_stay_text(form, tmp_path):
    slots = [Slot(name, Kind.CATEGORY, tuple(LABELS)) for name in COLUMNS]
    count = len(LABELS)
    nodes = [
        Node((Step(Op.ADD, i),), 1, i + 1 if i + 2 < count else leaf(i + 1, count), leaf(i, count))
        for i in range(count - 1)
    ]
    model = make_model(slots, [Equals(i, i) for i in range(count)], nodes, LABELS)
    library = load_c(model, tmp_path, optimize=form)
    assert [library.m_label(i).decode() for i in range(count)] == LABELS
    assert library.m_label(-1) is library.m_label(count) is None
    header = (tmp_path / "m.h").read_text()
    names = re.findall(r"^#define (\S+)", header, re.M)
    assert len(names) == len(set(names))
    assert all(re.fullmatch(r"[mM](_[A-Z0-9]+)+", name) for name in names)
    assert {"M_SLOT_A_B", "M_SLOT_TEMP_C", "M_CLASS_MINUS_1", "M_CLASS_01"} <= set(names)
    python, vectors = load_script(model, "python"), load_script(model, "numpy")
    assert [python.predict(dict.fromkeys(COLUMNS, label)) for label in LABELS] == LABELS
    assert vectors.predict(dict.fromkeys(COLUMNS, np.array(LABELS))).tolist() == LABELS


@pytest.mark.parametrize(
    ("name", "prefix"), [("my-model", "my_model"), ("2fast", "model_2fast"), ("../é", "e")]
)
def test_names_become_identifiers(name, prefix, tmp_path):
    source = emit_c(random_model(0, nodes=1), tmp_path, name)
    assert source == tmp_path / f"{prefix}.c"
    run("gcc", *STRICT, "-c", source, cwd=tmp_path)
    assert f" T {prefix}_predict\n" in run("nm", source.with_suffix(".o"))


@pytest.mark.parametrize(
    ("name", "lang"), [("--", "c"), ("stdint", "c"), ("class", "python"), ("array", "python")]
)
def test_names_that_cannot_work_are_refused(name, lang):
    with pytest.raises(DapgcError, match=name):
        render(random_model(0, nodes=1), lang, EmitOptions(name))


def test_no_name_can_hide_a_header_of_the_chips_libraries_or_of_standard_c():
    included = run("avr-gcc", "-mmcu=atmega328p", "-M", "-xc", "-include", "stdio.h", os.devnull).split()
    avr_libc = next(Path(path).parent for path in included if path.endswith("/stdio.h"))
    folders = avr_libc, Path("/usr/share/arduino/hardware/arduino/avr/cores/arduino")
    found = {path.stem for folder in folders for path in folder.glob("*.h") if path.stem.isidentifier()}
    assert {"Arduino", "alloca"} < found
    model = random_model(0, nodes=1)
    for name in found | {"tgmath", "stdatomic", "stdckdint", "threads", "unistd", "pthread", "malloc"}:
        with pytest.raises(DapgcError, match=f"{name}.h would hide"):
            render(model, "c", EmitOptions(name))
