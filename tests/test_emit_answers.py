"""Emitted code against the reference interpreter."""

import numpy as np
import pytest

from dapgc.errors import DapgcError
from dapgc.lowering import lower
from dapgc.model.features import Equals, Window
from dapgc.model.graph import Leaf, Node, Step
from dapgc.model.interpreter import trace
from dapgc.model.ops import Op
from dapgc.model.schema import MISSING, Kind, Slot
from tests.emitted import (
    FORMS,
    as_integers,
    check_c,
    check_everywhere,
    emit_c,
    expected,
    leaf,
    linear_model,
    load_c,
    load_script,
    make_model,
    number_slots,
    run,
    team_model,
)
from tests.random_models import random_model, random_rows, random_window

ODD_VALUES = [
    np.nan,
    -np.nan,
    np.inf,
    -np.inf,
    0.0,
    -0.0,
    1e-45,
    -1e-45,
    3.4e38,
    -3.4e38,
    2.0**31,
    -(2.0**31),
]


def rows_for(model, count, seed=0):
    rng = np.random.default_rng(seed)
    rows = random_rows(rng, model.schema.slots, model.features, count)
    odd = rng.random(rows.shape) < 0.05
    rows[odd] = rng.choice([*ODD_VALUES, 0.5, 1.5], odd.sum())
    return rows


def code_reader(slots, features):
    """A model whose class is the code of feature `row[-1]`, so that any wrong code shows."""
    picks = [Equals(len(slots), index) for index in range(len(features))]
    nodes = []
    for index in range(len(features)):
        start = len(nodes) + 1
        onward = start + 255 if index + 1 < len(features) else Leaf(0, (0.0,) * 256)
        nodes.append(Node((Step(Op.ADD, len(features) + index),), 1, onward, start))
        for heap in range(1, 256):
            level = heap.bit_length()
            threshold = (2 * (heap - 2 ** (level - 1)) + 1) * 2 ** (8 - level)
            ends = (
                start + i - 1 if i < 256 else Leaf(i - 256, (0.0,) * 256) for i in (2 * heap, 2 * heap + 1)
            )
            nodes.append(Node((Step(Op.ADD, index),), threshold, *ends))
    slots = [*slots, Slot("pick", Kind.NUMBER, exponent=0)]
    return make_model(slots, [*features, *picks], nodes, [str(code) for code in range(256)])


@pytest.mark.parametrize("seed", range(6))
def test_random_graphs(seed, tmp_path):
    model = random_model(seed, nodes=3 * seed, inputs=2 * seed + 1)
    check_everywhere(
        model, rows_for(model, 100), tmp_path, ["-Ofast", "-march=native"] if seed % 2 else ["-O1"]
    )


@pytest.mark.parametrize(
    "shape", [(16, 12, 16, 7), (17, 8, 17, 15), (3, 5, 3, 1), (300, 8, 20, 3), (70, 8, 30, 7, False)], ids=str
)
def test_weighted_sums(shape, tmp_path):
    model = linear_model(0, *shape)
    assert len(set(check_everywhere(model, rows_for(model, 90), tmp_path))) > 1


def test_a_program_that_starts_with_no_sum_starts_from_zero(tmp_path):
    features = [Window(slot, 0, 255, 1, 0, 0) for slot in range(2)]
    nodes = [Node((Step(Op.MIN, 0), Step(Op.ADD, 1)), 20, leaf(0), leaf(1))]
    rows = [[200, value] for value in range(40)]
    assert (
        check_everywhere(make_model(number_slots(2), features, nodes), rows, tmp_path) == [0] * 20 + [1] * 20
    )


def test_every_scaling_step_and_its_neighbours_at_extreme_scales(tmp_path):
    """Columns near 1e-7, 1e38 and 1,700,000,000, and one that is all negative, under -Ofast."""
    windows = [
        (-34, Window(0, 1718, 15462, 300, 16, 77)),
        (106, Window(1, 0, 2**23, 63, 23, 3)),
        (0, Window(2, 1_700_000_000, 1_700_004_096, 1, 6, 70)),
        (-3, Window(3, -900, -400, 1, 3, 1)),
    ]
    slots = [Slot(f"x{i}", Kind.NUMBER, exponent=exponent) for i, (exponent, _) in enumerate(windows)]
    model = code_reader(slots, [window for _, window in windows])
    rows = []
    for exponent, window in windows:
        steps = window.low - (-np.arange(window.scaling.top + 2) * 2**window.shift // window.multiplier)
        with np.errstate(over="ignore"):
            values = (steps * 2.0**exponent).astype(np.float32)
            values = [*values, *np.nextafter(values, -np.inf), *np.nextafter(values, np.inf), *ODD_VALUES]
        rows += [[value] * len(slots) + [window.slot] for value in values]
    assert len(set(check_everywhere(model, rows, tmp_path, ["-Ofast"]))) > 63


@pytest.mark.parametrize("seed", range(2))
def test_one_step_nodes_split_where_their_codes_do(seed, tmp_path):
    rng = np.random.default_rng(seed)
    windows = [random_window(rng, slot) for slot in range(24)]
    slots = [Slot(f"x{i}", Kind.NUMBER, exponent=int(rng.choice([0, -20, 100]))) for i in range(24)]
    nodes, rows = [], []
    for i, window in enumerate(windows):
        code, minus = int(rng.integers(1, window.scaling.top + 1)), rng.random() < 0.5
        ends = leaf(0), leaf(1)
        nodes += [
            Node((Step(Op.ADD, 24 + i),), 1, 2 * i + 2 if i < 23 else leaf(0), 2 * i + 1),
            Node((Step(Op.MINUS if minus else Op.ADD, i, 2),), 1 - 2 * code if minus else 2 * code, *ends),
        ]
        cut = window.low - (-code * 2**window.shift // window.multiplier)
        with np.errstate(over="ignore"):
            near = (np.arange(cut - 1, cut + 2) * 2.0 ** slots[i].exponent).astype(np.float32)
            near = [*near, *np.nextafter(near, -np.inf), *np.nextafter(near, np.inf), *ODD_VALUES]
        rows += [[value] * 24 + [i] for value in near]
    picks = [Equals(24, i) for i in range(24)]
    model = make_model([*slots, Slot("pick", Kind.NUMBER, exponent=0)], windows + picks, nodes)
    assert set(check_everywhere(model, rows, tmp_path)) == {0, 1}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("sign", [1, -1])
def test_integers_finer_than_float32_agree_with_floats(form, sign, tmp_path):
    low = sign * 1_700_000_000
    model = make_model(
        number_slots(1),
        [Window(0, low, low + 1024, 1, 3, 0)],
        [Node((Step(Op.ADD, 0),), 20, leaf(0), leaf(1))],
    )
    library = load_c(model, tmp_path, optimize=form)
    values = np.arange(low - 5, low + 400, dtype=np.int32).reshape(-1, 1)
    classes = [library.m_predict_int(row.ctypes) for row in values]
    assert classes == (values[:, 0].astype(np.float32).astype(np.int64) - low >= 160).tolist()


def test_only_category_zero_is_category_zero(tmp_path):
    model = make_model(
        [Slot("colour", Kind.CATEGORY, ("red", "green"))],
        [Equals(0, 0), Equals(0, 1), Equals(0, MISSING)],
        [
            Node((Step(Op.ADD, 0),), 1, 1, leaf(0, 4)),
            Node((Step(Op.ADD, 1),), 1, 2, leaf(1, 4)),
            Node((Step(Op.ADD, 2),), 1, leaf(3, 4), leaf(2, 4)),
        ],
        ["red", "green", "missing", "unseen"],
    )
    unseen = [2, -1, 0.5, -0.5, 1.5, 1e-45, 1e30, np.inf, 2.0**32]
    rows = np.array([0, -0.0, 1, np.nan, *unseen]).reshape(-1, 1)
    assert check_everywhere(model, rows, tmp_path, ["-Ofast"]) == [0, 0, 1, 2] + [3] * len(unseen)


def test_no_index_overflows_with_1000_columns_and_300_nodes_and_classes(tmp_path):
    features = [Window(0, 0, 9, 1, 0, 0), Window(999, 0, 250, 1, 0, 0), Window(998, 0, 50, 1, 0, 0)]
    program = (Step(Op.ADD, 0), Step(Op.MAX, 1), Step(Op.ADD, 2))
    nodes = [Node(program, i + 1, leaf(i, 301), i + 1 if i < 299 else leaf(300, 301)) for i in range(300)]
    rows = np.zeros((4, 1000))
    rows[:, 998:] = [[0, 3], [6, 250], [49, 250], [50, 250]]
    model = make_model(number_slots(1000), features, nodes, [f"c{i}" for i in range(301)])
    assert check_everywhere(model, rows, tmp_path, ["-O0"]) == [3, 256, 299, 300]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("int_type", "shared"), [("uint8", True), ("int16", False)])
def test_narrow_integer_types(form, int_type, shared, tmp_path):
    model = linear_model(1, 60, 8, 20, 3, shared)
    rows = rows_for(model, 60)
    if int_type == "uint8":
        rows[np.isnan(rows)] = 9
    library = load_c(model, tmp_path, optimize=form, int_type=int_type)
    check_c(library, model, rows, expected(model, rows), int_type)


def test_a_type_too_narrow_is_refused_by_column(tmp_path):
    with pytest.raises(DapgcError, match=r"int8 cannot hold column 'x\d'.* 0 to 255"):
        emit_c(linear_model(0, 3, 2, 3, 1), tmp_path, int_type="int8")


@pytest.mark.parametrize("model", [random_model(2), linear_model(2, 8, 9, 8, 7)], ids=["mixed", "sums"])
def test_traced_scripts_report_each_visit(model):
    rows = rows_for(model, 20)
    paths = [trace(lower(model).graph, model.features, model.schema, row).visits for row in rows]
    python, vectors = (load_script(model, lang, traced=True) for lang in ("python", "numpy"))
    for row in rows:
        python.predict(row)
    vectors.predict(rows)
    visits = [(row, visit.node, visit.accumulator) for row, path in enumerate(paths) for visit in path]
    assert [visit[1:] for visit in visits] == python.VISITS
    seen = [
        (row, node, a) for node, reached, sums in vectors.VISITS for row, a in zip(reached, sums, strict=True)
    ]
    assert sorted(seen) == visits


@pytest.mark.parametrize("lang", ["speed", "size", "python", "numpy"])
def test_the_self_test_names_a_row_that_goes_wrong(lang, tmp_path):
    model = random_model(4)
    rows = rows_for(model, 8)
    right = list(zip(rows, expected(model, rows)[0], strict=True))
    wrong = [*right[:5], (rows[5], (right[5][1] + 1) % 4)]
    for answers, result in ((right, 0), (wrong, 6)):
        if lang in FORMS:
            assert (
                load_c(model, tmp_path / str(result), answers=answers, optimize=lang).m_self_test() == result
            )
        else:
            assert load_script(model, lang, answers).self_test() == result


SANITIZED_MAIN = r"""
#include <stdio.h>
#include <stdlib.h>
#include <sanitizer/asan_interface.h>
/* Reading a slot that the model does not use is an error, as far as ASan's 8-byte steps can tell. */
#define RUN(p, P, ...) do { \
    static const int unused[] = {__VA_ARGS__}; \
    float *rows = malloc(ROWS * P##_INPUTS * 4), chances[P##_CLASSES]; \
    int32_t *integers = malloc(P##_INPUTS * 4); \
    int classes[ROWS], row, i; \
    if (fread(rows, P##_INPUTS * 4, ROWS, data) != ROWS) return 1; \
    p##_predict_batch(rows, ROWS, classes); \
    for (row = 0; row < ROWS; row++) { \
        __asan_unpoison_memory_region(integers, P##_INPUTS * 4); \
        if (fread(integers, 4, P##_INPUTS, data) != P##_INPUTS) return 1; \
        for (i = 0; unused[i] >= 0; i++) __asan_poison_memory_region(integers + unused[i], 4); \
        printf("%d %d %d ", classes[row], p##_predict_int(integers), \
               p##_predict_proba(rows + row * P##_INPUTS, chances)); \
    } \
    free(rows), free(integers); \
} while (0);
"""


@pytest.mark.parametrize("form", FORMS)
def test_random_graphs_run_clean_under_asan_and_ubsan(form, tmp_path):
    models = [random_model(seed, nodes=8) for seed in range(10, 15)]
    models += [linear_model(3, 15, 6, 15, 7), linear_model(4, 200, 5, 12, 3)]
    models += [
        team_model(0, 9, 40, 15, graded=True),
        random_model(1, nodes=4, classes=35, teams=2, graded=True),
    ]
    includes, calls, data, answers = "", "", b"", []
    for index, model in enumerate(models):
        rows = rows_for(model, 50)
        includes += f'#include "{emit_c(model, tmp_path, f"m{index}", optimize=form).name}"\n'
        unused = sorted(set(range(rows.shape[1])) - set(model.used_slots))
        calls += f"RUN(m{index}, M{index}, {', '.join(map(str, [*unused, -1]))})\n"
        data += rows.tobytes() + as_integers(model, rows).tobytes()
        answers += np.repeat(expected(model, rows)[0], 3).tolist()
    (tmp_path / "data").write_bytes(data)
    main = f'int main(void) {{ FILE *data = fopen("data", "rb");\n{calls}return fclose(data); }}\n'
    (tmp_path / "main.c").write_text(includes + SANITIZED_MAIN + main)
    checks = "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"
    run("gcc", "-DROWS=50", *checks, "main.c", "-o", "main", cwd=tmp_path)
    assert list(map(int, run(tmp_path / "main", cwd=tmp_path).split())) == answers
