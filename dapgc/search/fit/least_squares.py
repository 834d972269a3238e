"""The weighted least-squares problem of one Newton step, on a sample of a node's rows and features."""

import numpy as np
from numba import float32, int64, uint32, uint64

from dapgc.jit import jit
from dapgc.search.fit.integer_weights import CURRENT
from dapgc.search.kernel.accumulate import CACHE_LINE, Codes
from dapgc.search.kernel.rows import Floats
from dapgc.search.kernel.simd import LANES, PRODUCT_ROWS, add_products, load, prefetch, splat, store, total
from dapgc.search.loss.costs import RIDGE, VARIANCE
from dapgc.search.loss.node_losses import CURVATURE, SAVING, SLOPE, Indices
from dapgc.search.scales import Reals

DESIGN_ROWS = 128
_SCORED_ROWS = 8
# The row of `sampled` that a sample's savings would have.
_RESIDUAL = SAVING
# The rows of `by_place`, which has a column for each feature.
WEIGHTS, _SCORES, _ORIGIN, PLACES = range(4)
# Steps of this size fill 32 bits as evenly as any can.
_GOLDEN_STEP = 0x9E3779B9


@jit(no_cpython_wrapper=True)
def sample_rows(
    rows: Indices,
    start: int,
    stop: int,
    derivatives: Floats,
    sample: Indices,
    sampled: Floats,
    most: float,
    light: float,
    seed: int,
) -> int:
    """About `most` rows at most. Those of little curvature are thinned, and weighted to match."""
    masses, squares = splat(float32(1e-20)), splat(float32(0))
    for at in range(0, stop - start, LANES):
        curvatures = load(derivatives, (CURVATURE, at))
        masses, squares = masses + curvatures, squares + curvatures * curvatures
    typical, crowded = light * total(squares) / total(masses), total(masses) / most
    heavy = float32(typical if typical > crowded else crowded)
    count, draw, unit = uint64(0), uint32(seed), heavy * float32(2.0**-32)
    for at in range(stop - start):
        sample[count], draw = at, uint32(draw + _GOLDEN_STEP)
        count += uint64(derivatives[CURVATURE, at] > float32(draw) * unit)
    for index in range(count):
        curvature = derivatives[CURVATURE, sample[index]]
        sampled[CURVATURE, index] = curvature if curvature > heavy else heavy
        sampled[SLOPE, index] = derivatives[SLOPE, sample[index]] * sampled[CURVATURE, index] / curvature
        sample[index] = rows[uint64(start) + sample[index]]
    return int(int64(count))


@jit(no_cpython_wrapper=True)
def choose_features(
    by_row: Codes,
    sample: Indices,
    sampled: Floats,
    count: int,
    by_feature: Reals,
    by_place: Floats,
    features: Indices,
    new: int,
) -> int:
    """Those that have a weight, and the `new` that follow the gradient most closely. Returns how many."""
    width, size = by_feature.shape[1], 0
    mass, drift = float32(0), float32(0)
    for first in range(0, width, LANES):
        store(by_place, (_SCORES, first), splat(float32(0)))
    for index in range(count if new < width else 0):
        mass, drift = mass + sampled[CURVATURE, index], drift + sampled[SLOPE, index]
    # A few rows at a time, whose sums stay in a register while the next few are fetched.
    for start in range(0, count if new < width else 0, _SCORED_ROWS):
        stop = start + _SCORED_ROWS if start + _SCORED_ROWS < count else count
        for index in range(start, stop):
            sampled[_RESIDUAL, index] = sampled[SLOPE, index] - sampled[CURVATURE, index] * (drift / mass)
            for first in range(0, width + CACHE_LINE - 1, CACHE_LINE):
                prefetch(by_row, (sample[index + _SCORED_ROWS], first))
        for first in range(0, width, LANES):
            scores = splat(float32(0))
            for index in range(start, stop):
                scores += load(by_row, (sample[index], first)) * sampled[_RESIDUAL, index]
            store(by_place, (_SCORES, first), load(by_place, (_SCORES, first)) + scores)
    for feature in range(width):
        gradient = by_place[_SCORES, feature]
        score = gradient * gradient / (by_feature[VARIANCE, feature] * mass + by_feature[RIDGE, feature])
        by_place[_SCORES, feature] = -1 if by_place[WEIGHTS, feature] or new >= width else score
    for _ in range(new if new < width else 0):
        best, top = 0, float32(-1)
        for feature in range(width):
            if by_place[_SCORES, feature] > top:
                best, top = feature, by_place[_SCORES, feature]
        by_place[_SCORES, best] = -1
    for feature in range(width):
        features[size] = feature
        size += by_place[_SCORES, feature] < 0
    return size


@jit(no_cpython_wrapper=True)
def multiply_out(
    by_row: Codes,
    sample: Indices,
    sampled: Floats,
    count: int,
    features: Indices,
    size: int,
    by_place: Floats,
    picked: Codes,
    design: Floats,
    gram: Floats,
) -> None:
    """The lower triangle of the Gram matrix of the features, a constant and the response.

    Features are measured from a sampled row's, which are left in the matrix's next row: float32 would lose a
    small spread about a large mean.
    """
    is_whole = size == by_row.shape[1]
    for row in range(size + 2):
        for first in range(0, size + 2, LANES):
            store(gram, (row, first), splat(float32(0)))
        by_place[_ORIGIN, row] = by_row[sample[count // 2], features[row if row < size else 0]]
    for start in range(0, count, DESIGN_ROWS):
        filled = count - start if count - start < DESIGN_ROWS else DESIGN_ROWS
        # Bytes are picked out a whole block ahead, since a vector cannot be read straight after its parts.
        for index in range(0 if is_whole else filled):
            row = sample[start + index]
            for column in range(size):
                picked[index, column] = by_row[row, features[column]]
        source = by_row if is_whole else picked
        for index in range(filled):
            at = sample[start + index] if is_whole else uint32(index)
            root = np.sqrt(sampled[CURVATURE, start + index])
            prefetch(by_row, (sample[start + index + _SCORED_ROWS], 0))
            for first in range(0, size, LANES):
                offsets = load(source, (at, first)) - load(by_place, (_ORIGIN, first))
                store(design, (index, first), offsets * root)
            design[index, size], design[index, size + 1] = root, sampled[SLOPE, start + index] / root
        for row in range(0, size + 2, PRODUCT_ROWS):
            for first in range(0, row + 1, LANES):
                add_products(gram, design, design, filled, row, first)
    for first in range(0, size, LANES):
        store(gram, (size + 2, first), load(by_place, (_ORIGIN, first)))


@jit(no_cpython_wrapper=True)
def to_quadratic(
    gram: Floats,
    size: int,
    features: Indices,
    by_feature: Reals,
    sharpness: float,
    damping: float,
    vectors: Reals,
    hessian: Reals,
    table: Reals,
) -> None:
    """The loss as a quadratic in the real weights, with the constant solved for, in both tables."""
    for row in range(size):
        centre = np.float64(gram[size, row]) / gram[size, size]
        for column in range(row + 1):
            hessian[row, column] = hessian[column, row] = (
                gram[row, column] - centre * gram[size, column]
            ) * damping
        hessian[size, row] = gram[size + 1, row] - centre * gram[size + 1, size]
    for row in range(size):
        for first in range(0, size if vectors[CURRENT, row] else 0, LANES):
            store(
                hessian,
                (size, first),
                load(hessian, (size, first))
                + load(hessian, (row, first)) * (vectors[CURRENT, row] * sharpness),
            )
        # The extra covers float32 rounding, which could make the matrix indefinite.
        hessian[row, row] += by_feature[RIDGE, features[row]] + 1e-5 * gram[row, row] + 1e-12
    for row in range(size + 1):
        hessian[row, size] = hessian[size, row] if row < size else 0.0
        for column in range(size + 1, size // LANES * LANES + LANES):
            hessian[row, column] = 0.0
        for first in range(0, size + 1, LANES):
            store(table, (row, first), load(hessian, (row, first)))
