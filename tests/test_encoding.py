import numpy as np
import pytest

from dapgc.encoding import encode, encode_table, fit_default, fit_min_max
from dapgc.errors import DapgcError
from dapgc.model import Model, Point
from dapgc.model.features import Equals, Window
from dapgc.model.graph import Graph, Leaf
from dapgc.model.interpreter import to_code, to_integer
from dapgc.model.ops import ONE
from dapgc.model.schema import MISSING, Kind, Schema, Slot
from dapgc.model.validity import check_model
from dapgc.table import Table
from tests.random_models import random_inputs, random_rows


def table_of(*columns):
    slots = tuple(Slot(f"x{index}", Kind.NUMBER) for index in range(len(columns)))
    return Table(Schema(slots, "class", ("a", "b")), columns, np.arange(len(columns[0]), dtype=np.int32) % 2)


def coded(fit, table):
    schema, features = fit(table)
    check_model(Model(schema, features, (Point(Graph(Leaf(0, (1, 1)))),)))
    return features, encode_table(schema, features, table)


@pytest.mark.parametrize("seed", range(10))
def test_columns_get_the_interpreters_codes(seed):
    rng = np.random.default_rng(seed)
    slots, features = random_inputs(rng, 8, differences=True)
    rows = random_rows(rng, slots, features, 60)
    rows[:6] = np.array([np.inf, -np.inf, -0.0, 1.5, 3e38, 1e-42], np.float32)[:, None]
    expected = [
        [to_code(f, *(to_integer(slots[at], row[at]) for at in f.slots)) for row in rows.tolist()]
        for f in features
    ]
    assert encode(Schema(slots, "class", ("a",)), features, rows).tolist() == expected


@pytest.mark.parametrize("fit", [fit_default, fit_min_max])
@pytest.mark.parametrize(
    ("low", "high"), [(1e-7, 9e-7), (1e30, 1e38), (-3e38, 3e38), (1e-35, 1e-34), (-2e9, 2e9), (1000, 1000.1)]
)
def test_any_range_spreads_over_the_codes_in_order(fit, low, high):
    _, codes = coded(fit, table_of(np.linspace(low, high, 500)))
    assert (np.diff(codes[0].astype(int)) >= 0).all()
    assert len(np.unique(codes[0])) > 60


@pytest.mark.parametrize("span", [1, 2, 3, 100, 255, 1000, 99_999])
def test_min_max_is_the_papers_scaling(span):
    values = np.unique(np.linspace(0, span, 300).round())
    _, codes = coded(fit_min_max, table_of(values))
    assert (codes[0, 0], codes[0, -1]) == (0, ONE)
    assert np.abs(codes[0] - values / span * ONE).max() <= 1


def test_a_long_tail_does_not_squeeze_the_bulk():
    values = np.append(np.random.default_rng(0).integers(100, size=990), np.arange(1, 11) * 1e6)
    _, codes = coded(fit_default, table_of(values))
    assert np.unique(codes[:, :990], axis=1).shape[1] > 90


def test_pixels_share_a_scaling_and_unlike_columns_do_not():
    pixels = np.random.default_rng(0).integers(256, size=(12, 300), dtype=np.uint8)
    features, codes = coded(fit_default, table_of(*pixels))
    assert features == tuple(Window(slot, 0, 255, 1, 0, features[0].missing) for slot in range(12))
    assert (codes == pixels).all()
    _, codes = coded(fit_default, table_of(*(pixels * 10.0 ** np.arange(12)[:, None])))
    assert (np.ptp(codes, axis=1) > 100).all()


def test_a_whole_number_column_goes_in_unscaled_beside_real_ones_of_its_range():
    columns = np.random.default_rng(0).uniform(0, 100, (12, 300))
    columns[3] = columns[3].round()
    schema, _ = fit_default(table_of(*columns))
    assert [slot.exponent == 0 for slot in schema.slots] == [index == 3 for index in range(12)]


def test_being_missing_is_a_feature():
    features, codes = coded(fit_default, table_of(np.array([5.0, np.nan, 5.0, np.nan])))
    assert features == (Equals(0, MISSING),)
    assert codes.tolist() == [[0, ONE, 0, ONE]]


def test_values_that_float32_cannot_hold_are_refused_by_name():
    with pytest.raises(DapgcError, match=r"'x0'.*finer than float32"):
        fit_default(table_of(1_700_000_000 + np.arange(100)))
    with pytest.raises(DapgcError, match=r"'x0'.*too large"):
        fit_default(table_of(np.array([1.0, 1e300])))


@pytest.mark.parametrize("seed", range(20))
def test_numbers_with_few_values_stay_ordered(seed):
    rng = np.random.default_rng(seed)
    levels = np.sort(rng.choice(rng.choice([4, 9, 1000]), rng.integers(2, 5), replace=False))
    schema, features = fit_default(table_of(np.resize(levels, 100)))
    integers = np.arange(levels[0] - 5, levels[-1] + 6)
    codes, seen = (encode(schema, features, np.float32(each)[:, None]) for each in (integers, levels))
    # An unseen value lies between its seen neighbours in every code.
    after = levels.searchsorted(integers).clip(max=len(levels) - 1)
    before = (levels.searchsorted(integers, "right") - 1).clip(min=0)
    assert (codes >= np.minimum(seen[:, before], seen[:, after])).all()
    assert (codes <= np.maximum(seen[:, before], seen[:, after])).all()
    assert np.unique(seen, axis=1).shape[1] == len(levels)


@pytest.mark.parametrize("glitch", [-9999, 2**32 - 1, 3.4e38, 1e300])
@pytest.mark.parametrize("count", [1, 20, 90])
@pytest.mark.parametrize("columns", [1, 12])
def test_glitches_cost_no_resolution_and_stand_out(glitch, count, columns):
    values = np.random.default_rng(0).normal(0.5, 0.01, (columns, 1000))
    values[0, :count] = glitch
    features, codes = coded(fit_default, table_of(*values))
    own = codes[[feature.slots == (0,) for feature in features]]
    assert max(len(np.unique(each[count:])) for each in own) > 100
    assert (own[:, count:] == own[:, :1]).all(axis=0).sum() <= 3


def test_a_whole_number_column_keeps_its_unit_despite_a_glitch():
    values = np.append(np.random.default_rng(0).integers(500, size=999), [3.4e38] * 9)
    assert fit_default(table_of(values))[0].slots[0].exponent == 0


def test_an_earlier_models_unit_that_would_lose_a_column_is_refused():
    table = table_of(np.linspace(0, 1.5, 100))
    whole = Schema((Slot("x0", Kind.NUMBER, exponent=0),), "class", ("a", "b"))
    with pytest.raises(DapgcError, match=r"'x0' in units of 1.*--like"):
        fit_default(Table(whole, table.columns, table.classes))


def test_a_difference_is_offered_only_where_columns_track_each_other_closely():
    rng = np.random.default_rng(0)
    level, unrelated = rng.uniform(0, 5000, (2, 800))
    close, loose = level + rng.normal(0, 2, 800), level + rng.normal(0, 400, 800)
    close[::100] = 1e30
    features, codes = coded(
        fit_default, table_of(unrelated, level, loose, close, 2 * level, unrelated.copy())
    )
    assert [feature.slots for feature in features if len(feature.slots) > 1] == [(1, 3)]
    assert np.corrcoef(codes[-1, close < 1e30], (level - close)[close < 1e30])[0, 1] > 0.99


def test_every_category_with_rows_to_learn_from_is_a_feature():
    codes = np.append(np.arange(600).repeat(5), np.arange(600, 900))
    schema = Schema((Slot("x0", Kind.CATEGORY, tuple(map(str, range(900)))),), "class", ("a", "b"))
    features, _ = coded(fit_default, Table(schema, (codes,), np.arange(len(codes), dtype=np.int32) % 2))
    assert [feature.value for feature in features] == list(range(600))
