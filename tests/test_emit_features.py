"""C for features that have no tuned form: the difference, and kinds that only the tests define."""

import numpy as np
import pytest

from dapgc.errors import DapgcError
from dapgc.lowering import lower, size_in_bytes
from dapgc.lowering.layout import lay_out
from dapgc.model.features import Difference, Equals, Window
from dapgc.model.graph import Node, Step
from dapgc.model.interpreter import to_code
from dapgc.model.ops import Op
from dapgc.model.schema import MISSING, Kind, Slot
from tests.emitted import (
    FORMS,
    check_c,
    emit_c,
    expected,
    leaf,
    linear_model,
    load_c,
    make_model,
    number_slots,
)
from tests.random_models import random_model
from tests.test_emit_answers import ODD_VALUES, code_reader, rows_for
from tests.test_new_feature import Total

GAP = Difference(1, -300, 300, 27, 6, 9, 0, -20_000, 20_000)


class Magnitude(Window, frozen=True, tag="magnitude"):
    """It has one slot and a scaling, but it is no window."""

    def quantity(self, math, a):
        return math.select(math.equal(math.clamp(a, -1, 0), 0), a, math.saturating_subtract(0, a))


class Differs(Equals, frozen=True, tag="differs"):
    def code(self, math, quantity):
        return math.select(math.equal(quantity, self.value), 3, math.select(math.equal(quantity, -1), 7, 99))


def check_forms(model, rows, folder, forms=FORMS):
    rows = np.ascontiguousarray(rows, np.float32)
    answers = expected(model, rows)
    for form in forms:
        known = list(zip(rows[:30], answers[0], strict=False))
        library = load_c(model, folder / form, optimize=form, answers=known)
        check_c(library, model, rows, answers)
        assert library.m_self_test() == 0
    return set(answers[0])


@pytest.mark.parametrize("seed", [0, 2, 3, 5])
def test_random_graphs_with_differences(seed, tmp_path):
    model = random_model(seed, nodes=10, inputs=9, differences=True)
    assert any(len(value.feature.slots) == 2 for value in lower(model).values.values())
    assert len(check_forms(model, rows_for(model, 200), tmp_path)) > 1


def test_differences_among_vectorised_codes(tmp_path):
    sums = linear_model(1, 12, 10, 12, 5, shared=False)
    features = [Difference(i, -90, 90, 1, 0, 5, 11 - i, 0, 255) for i in range(2)] + [*sums.features[2:]]
    model = make_model(sums.schema.slots, features, sums.graph.nodes, sums.schema.labels)
    assert len(check_forms(model, rows_for(sums, 200), tmp_path)) > 1
    assert all(part in (tmp_path / "speed/m.c").read_text() for part in ("m_store_codes", "m_walk_block"))


@pytest.mark.parametrize("form", FORMS)
def test_each_input_of_a_difference_is_rounded_as_a_float_and_nothing_overflows(form, tmp_path):
    library = load_c(code_reader(number_slots(2), [GAP]), tmp_path, optimize=form)
    rng = np.random.default_rng(0)
    middles = rng.choice([0, 2**24, -(2**25), 1_700_000_000, 2**31 - 200, 200 - 2**31], (600, 1))
    ends = [MISSING, MISSING + 1, -1, 0, 2**31 - 1]
    pairs = [*(middles + rng.integers(-199, 200, (600, 2))).tolist(), *([a, b] for a in ends for b in ends)]
    codes = [library.m_predict_int(np.array([a, b, 0], np.int32).ctypes) for a, b in pairs]
    assert codes == [to_code(GAP, b, a) for a, b in pairs]


def test_a_difference_costs_the_table_one_byte_and_both_its_columns_must_fit_the_type(tmp_path):
    nodes = [Node((Step(Op.ADD, 0),), 50, leaf(0), leaf(1))]
    model, plain = (make_model(number_slots(2), [each], nodes) for each in (GAP, Window(1, *GAP.scaling)))
    assert lay_out(lower(model).decisions, model.features).inputs.data.hex(" ") == "d4 fe 58 02 1b 06 09 ff"
    assert size_in_bytes(model.graph, model.features) == size_in_bytes(plain.graph, plain.features) + 1
    assert check_forms(model, [[900, 500], [500, 900]], tmp_path) == {0, 1}
    with pytest.raises(DapgcError, match="-20000 to 20000"):
        emit_c(model, tmp_path, int_type="uint16")


def test_a_new_kind_of_feature_needs_only_its_definition(tmp_path):
    slots = [*number_slots(2), Slot("colour", Kind.CATEGORY, ("red", "green"))]
    features = [Total(0, -200, 300, 1, 1, 251, 1), Magnitude(1, 0, 200, 1, 0, 0), Differs(2, 1)]
    model = code_reader(slots, features)
    rng = np.random.default_rng(0)
    rows = np.hstack([rng.uniform(-200, 200, (900, 2)), rng.integers(0, 3, (900, 2))])
    odd = (rng.random(rows.shape) < 0.1) & [True, True, True, False]
    rows[odd] = rng.choice(ODD_VALUES, odd.sum())
    assert {3, 7, 99, 251} < check_forms(model, rows, tmp_path, ["speed"])
    assert "M_BYTES" not in (tmp_path / "speed/m.h").read_text()
    with pytest.raises(DapgcError, match="compact table cannot hold"):
        emit_c(model, tmp_path, optimize="size")
