"""Vectors of reals in compiled code, against NumPy in float64."""

import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from dapgc.search.kernel import simd
from dapgc.search.kernel.simd import LANES, PRODUCT_COLUMNS, load, store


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


def test_add_products_adds_to_its_own_block_only():
    add = numba.njit(lambda gram, design, rows, i, j: simd.add_products(gram, design, rows, i, j))
    rng = np.random.default_rng(0)
    design, gram = rng.normal(size=(2, 48, 48)).astype(np.float32)
    expected = gram.astype(float)
    for rows, i, j in (0, 0, 0), (1, 40, 32), (37, 8, 16), (48, 8, 16):
        own, others = slice(i, i + PRODUCT_COLUMNS), slice(j, j + LANES)
        expected[own, others] += design[:rows, own].T.astype(float) @ design[:rows, others]
        add(gram, design, rows, i, j)
    assert gram == pytest.approx(expected, abs=1e-4)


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
