"""Vectors of reals in compiled code, against NumPy in float64."""

import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from dapgc.search.kernel import simd
from dapgc.search.kernel.rows import RowsByClass
from dapgc.search.kernel.simd import LANES, PRODUCT_ROWS, load, store
from tests.search_cases import rows_of


def lane_by_lane(function, values):
    @numba.njit
    def loop(values, out):
        for at in range(0, len(values), LANES):
            store(out, at, function(load(values, at)))

    out = np.empty(len(values), np.float32)
    loop(values.astype(np.float32), out)
    return out


def test_exp_is_within_half_a_percent_and_rises_between_its_limits():
    x = np.linspace(-32, 32, 4097)[1:]
    found = lane_by_lane(simd.exp, x)
    assert found[abs(x) <= 7] == pytest.approx(np.exp(x[abs(x) <= 7]), rel=0.005)
    assert found[0] > 0 and (np.diff(found[abs(x) <= 20]) > 0).all()
    assert np.ptp(found[x <= -20]) == np.ptp(found[x >= 20]) == 0


def test_log_is_within_its_bound_and_exact_at_1():
    x = np.concatenate([[1], np.geomspace(1e-37, 1e38, 2047), np.linspace(0.5, 2, 2048)])
    found = lane_by_lane(simd.log, x)
    assert found == pytest.approx(np.log(x), abs=0.0003)
    assert found[0] == 0


def test_pack_keeps_the_order_under_every_mask():
    @numba.njit
    def loop(values, tested, out, counts):
        for row in range(len(values)):
            store(out, (row, 0), simd.pack(load(values, (row, 0)), load(tested, (row, 0))))
            counts[row] = simd.count_positive(load(tested, (row, 0)))

    rng, kept = np.random.default_rng(0), np.arange(2**LANES)[:, None] >> np.arange(LANES) & 1
    values = rng.normal(size=kept.shape).astype(np.float32)
    tested = np.where(kept, 1e-9, rng.choice([0, -1, np.nan], kept.shape)).astype(np.float32)
    out, counts = np.empty_like(values), np.empty(len(kept), int)
    loop(values, tested, out, counts)
    assert np.array_equal(out, np.take_along_axis(values * kept, (-kept).argsort(kind="stable"), 1))
    assert np.array_equal(counts, kept.sum(axis=1))


def test_pack_works_on_a_processor_that_has_no_instruction_for_it():
    """In a process of its own, since LLVM aborts on what it cannot compile."""
    code = f"import {__name__} as tests; tests.test_pack_keeps_the_order_under_every_mask()"
    plain = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    done = subprocess.run([sys.executable, "-c", code], env=plain, cwd=Path(__file__).parents[1], check=False)
    assert done.returncode == 0


@pytest.mark.parametrize("by_rows", [False, True])
def test_products_are_added_to_their_own_block_only(by_rows):
    product = simd.add_row_products if by_rows else simd.add_products
    add = numba.njit(lambda out, left, right, depth, i, j: product(out, left, right, depth, i, j))
    left, right, out = np.random.default_rng(0).normal(size=(3, 48, 48)).astype(np.float32)
    expected, factor = out.astype(float), (left if by_rows else left.T).astype(float)
    for depth, i, j in (0, 0, 0), (1, 40, 32), (37, 8, 16), (48, 8, 16):
        own, others = slice(i, i + PRODUCT_ROWS), slice(j, j + LANES)
        expected[own, others] += factor[own, :depth] @ right[:depth, others]
        add(out, left, right, depth, i, j)
    assert out == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("features", "count"), [(0, 5), (1, 1), (16, 64), (17, 65), (100, 300)])
def test_codes_are_the_same_by_row_as_by_feature(features, count):
    rng = np.random.default_rng(0)
    by_row, classes = rng.integers(256, size=(count, features), dtype=np.uint8), rng.integers(3, size=count)
    rows = rows_of(by_row, classes)
    assert np.array_equal(rows.by_row[:count], by_row)
    ordered = RowsByClass.of(np.array_split(by_row, 3), rows.classes, rows.weights, rows.weights)
    assert np.array_equal(ordered.by_row[:count], by_row[classes.argsort(kind="stable")])
    assert np.array_equal(ordered.codes[:, : len(ordered)], ordered.by_row.T)


def test_operators_conversions_and_reductions():
    @numba.njit
    def compute(codes, sums, out):
        a, b = load(codes, 1), load(sums, 0)
        mixed = (a - b) * 2 / (1 + simd.absolute(b)) + simd.counting_from(3)
        store(out, 0, simd.minimum(simd.maximum(mixed, -2), simd.sqrt(a)))
        store(sums, 0, b / 4)
        return simd.total(a), simd.largest(b)

    rng, out = np.random.default_rng(0), np.empty(LANES, np.float32)
    codes, sums = rng.integers(256, size=LANES + 1, dtype=np.uint8), rng.integers(-99, 99, LANES, np.int16)
    a, b = codes[1:].astype(float), sums.astype(float)
    assert compute(codes, sums, out) == (a.sum(), b.max())
    assert out == pytest.approx(((a - b) * 2 / (1 + abs(b)) + np.arange(LANES) + 3).clip(-2, a**0.5), 1e-5)
    assert np.array_equal(sums, np.trunc(b / 4))
