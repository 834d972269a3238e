"""Improving the programs of nodes and bids by Newton steps on their losses, all in compiled code."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import float32
from numpy.typing import NDArray

from dapgc.jit import jit
from dapgc.limits import MAX_PROGRAM_LENGTH
from dapgc.model.ops import MAX_ACCUMULATOR
from dapgc.search.fit.integer_weights import BEST, CURRENT, PRICE, descend, select_and_round
from dapgc.search.fit.least_squares import (
    DESIGN_ROWS,
    PLACES,
    WEIGHTS,
    choose_features,
    multiply_out,
    sample_rows,
)
from dapgc.search.kernel.accumulate import ADD, FEATURE, MINUS, OP, WEIGHT, Codes
from dapgc.search.kernel.lanes import SUM_ROWS
from dapgc.search.kernel.rows import Floats
from dapgc.search.kernel.simd import LANES, load, maximum, minimum, splat, store, total
from dapgc.search.loss.costs import RIDGE, SHARE, TOP, Prices, program_cost
from dapgc.search.loss.node_losses import GAIN, Indices, NodeLosses, differentiate
from dapgc.search.loss.soft_routing import Integers
from dapgc.search.problem import MoveContext
from dapgc.search.scales import Reals
from dapgc.search.soft_graph import SoftNode

# The columns of the kernel's table of fits.
_LENGTH, _THRESHOLD, _SHARPNESS, _MOST, _SEED, _SAVED, _PROFIT = range(7)


class NodeFit(NamedTuple):
    """`saving` is the loss saved against sending every row below, and `profit` that less the node's cost."""

    node: SoftNode
    saving: float
    profit: float
    derivatives: Floats


class _Settings(NamedTuple):
    """Of `Tuning`, all as floats."""

    max_weight: float
    new_features: float
    feature_noise: float
    newton_rows: float
    light_curvature: float
    least_curvature: float
    retry_damping: float
    packing_noise: float


def improve(
    nodes: Sequence[SoftNode],
    losses: NodeLosses,
    context: MoveContext,
    most_steps: Sequence[int],
    seeds: Sequence[int],
    balances: Sequence[float] = (0,),
    bids: bool = False,
) -> list[NodeFit]:
    """A Newton step for each of `balances`, which is kept only if it profits on all the rows of the loss.

    At a balance of 1, the rows that going above hurts weigh no more in all than those that it helps. An empty
    node takes any step. `bids` keep their sharpness, and may be empty.
    """
    rows, costs, tuning, scratch = context.rows, context.costs, context.tuning, context.control.scratch
    width = len(rows.codes)
    size = min(width, MAX_PROGRAM_LENGTH + 2 * tuning.new_features) // LANES * LANES + 2 * LANES
    programs = np.empty((len(nodes) + 1, min(width, MAX_PROGRAM_LENGTH), 3), np.int32)
    for program, node in zip(programs, nodes, strict=False):
        program[: len(node.steps)] = node.steps
    fits = np.array(
        [
            (len(n.steps), n.threshold, n.sharpness, *rest, 0, 0)
            for n, *rest in zip(nodes, most_steps, seeds, strict=True)
        ],
        float,
    )
    settings = _Settings(
        float(costs.max_weight), *(float(getattr(tuning, name)) for name in _Settings._fields[1:])
    )
    results, longest = np.empty((3, losses.starts[-1]), np.float32), rows.codes.shape[1] + LANES
    data = rows.codes, rows.by_row, losses.starts, losses.rows, losses.terms
    rules = (
        np.array(balances, float),
        bids,
        costs.by_feature,
        costs.prices,
        settings,
        np.array(tuning.stretches),
    )
    room = (
        scratch("sums", (SUM_ROWS,), np.int16),
        scratch("derivatives", (3, 3, longest), np.float32),
        scratch("indices", (2, longest + width), np.uint32),
        scratch("by place", (PLACES, width + size), np.float32),
        scratch("products", (2, max(size, DESIGN_ROWS), size), np.float32),
        scratch("tables", (4, size, size), np.float64),
    )
    _improve_each(*data, programs, fits, results, *rules, *room)
    ends = losses.starts.tolist()
    return [
        NodeFit(
            SoftNode(program[: int(length)].copy(), threshold, sharpness, node.below, node.above),
            saving,
            profit,
            results[:, start:stop],
        )
        for node, program, (length, threshold, sharpness, _, _, saving, profit), start, stop in zip(
            nodes, programs, fits.tolist(), ends, ends[1:], strict=False
        )
    ]


@jit()
def _improve_each(
    codes: Codes,
    by_row: Codes,
    starts: Integers,
    rows: Indices,
    terms: Floats,
    programs: NDArray[np.int32],
    fits: Reals,
    results: Floats,
    balances: Reals,
    bids: bool,
    by_feature: Reals,
    prices: Prices,
    settings: _Settings,
    stretches: Reals,
    sums: NDArray[np.int16],
    derivatives: Floats,
    indices: Indices,
    by_place: Floats,
    products: Floats,
    tables: Reals,
) -> None:
    """The last of `programs` is the trial. `derivatives` has the node's, the trial's and the sample's."""
    sample, features, design, gram, sampled = indices[0], indices[1], products[0], products[1], derivatives[2]
    hessian, table, vectors, trials, trial = (
        tables[0],
        tables[1],
        tables[2],
        tables[3],
        programs[fits.shape[0]],
    )
    for site in range(fits.shape[0]):
        start, stop, steps, fit = starts[site], starts[site + 1], programs[site], fits[site]
        seed, most, own = np.int64(fit[_SEED]), np.int64(fit[_MOST]), 0
        helps, hurts = splat(float32(1e-9)), splat(float32(1e-9))
        for at in range(start, stop, LANES):
            gains = load(terms, (GAIN, at))
            helps, hurts = helps + maximum(gains, 0), hurts - minimum(gains, 0)
        imbalance, factor = float(total(helps) / total(maximum(hurts, 0))), 0.0
        for turn in range(balances.shape[0] or 1):
            length, threshold, sharpness = np.int64(fit[_LENGTH]), fit[_THRESHOLD], fit[_SHARPNESS]
            wanted = imbalance ** balances[turn] if balances.shape[0] and imbalance < 1 else 1.0
            if wanted != factor:
                factor = wanted
                fit[_SAVED] = differentiate(
                    codes,
                    steps,
                    length,
                    threshold,
                    sharpness,
                    rows,
                    terms,
                    start,
                    stop,
                    factor,
                    settings.least_curvature,
                    sums,
                    derivatives[own],
                )
                fit[_PROFIT] = fit[_SAVED] - program_cost(steps, length, sharpness, by_feature, prices)
            seed = (seed * 1664525 + 1013904223) & 0xFFFFFFFF
            count = (
                sample_rows(
                    rows,
                    start,
                    stop,
                    derivatives[own],
                    settings.newton_rows,
                    settings.light_curvature,
                    seed,
                    sample,
                    sampled,
                )
                if balances.shape[0]
                else 0
            )
            if not count:
                break
            for first in range(0, by_row.shape[1], LANES):
                store(by_place, (WEIGHTS, first), splat(float32(0)))
            for index in range(length):
                by_place[WEIGHTS, steps[index, FEATURE]] = steps[index, WEIGHT] * (
                    1 if steps[index, OP] == ADD else -1
                )
            new = np.int64(settings.new_features)
            new = new if length + new + new // 2 < by_row.shape[1] else by_row.shape[1]
            size = choose_features(
                by_row,
                sample,
                sampled,
                count,
                by_feature,
                new,
                settings.feature_noise,
                seed,
                by_place,
                features,
            )
            multiply_out(by_row, sample, sampled, count, features, size, by_place, design, gram)
            # The longer the program, the likelier that it is priced as packed.
            packed = length > prices.packed_bytes * (1 + settings.packing_noise * (seed * 2.0**-31 - 0.77))
            for index in range(size):
                vectors[CURRENT, index] = by_place[WEIGHTS, features[index]]
                vectors[PRICE, index] = prices.byte * (
                    by_feature[SHARE, features[index]] + (prices.packed_step_bytes if packed else 1.0)
                )
            damping, max_weight = 1.0, settings.max_weight
            while damping <= settings.retry_damping:
                _quadratic(gram, size, features, by_feature, sharpness, damping, vectors, hessian, table)
                scale = sharpness if bids else 0.0
                select_and_round(table, size, max_weight, most, scale, stretches, vectors, trials)
                scale = descend(hessian, size, max_weight, most, scale, vectors, trials)
                if not scale > 0:
                    break
                mass, low, high, taken = gram[size, size], 0.0, 0.0, np.int64(0)
                # The gate's argument at the rows' centre takes its own Newton step.
                cut = (sharpness * threshold - gram[size + 1, size] / mass / damping) / scale
                for index in range(size):
                    weight, top = vectors[BEST, index], by_feature[TOP, features[index]]
                    cut += (weight - vectors[CURRENT, index] * sharpness / scale) * (
                        gram[size, index] / mass + gram[size + 2, index]
                    )
                    low, high = (low, high + weight * top) if weight > 0 else (low - weight * top, high)
                    if weight:
                        trial[taken, OP], trial[taken, FEATURE] = (
                            ADD if weight > 0 else MINUS,
                            features[index],
                        )
                        trial[taken, WEIGHT], taken = abs(weight), taken + 1
                low, high = (
                    (low, high) if not bids else (low + cut + 1, high) if cut > 0 else (low, high - cut + 1)
                )
                if low > MAX_ACCUMULATOR or high > MAX_ACCUMULATOR:
                    # Lighter weights may fit. A bid cannot change its scale, so it takes a shorter step.
                    lighter = max_weight > 1 and not bids
                    max_weight, damping = (
                        (max_weight // 2, damping)
                        if lighter
                        else (max_weight, damping * settings.retry_damping)
                    )
                    continue
                saving = differentiate(
                    codes,
                    trial,
                    taken,
                    cut,
                    scale,
                    rows,
                    terms,
                    start,
                    stop,
                    factor,
                    settings.least_curvature,
                    sums,
                    derivatives[1 - own],
                )
                profit = saving - program_cost(trial, taken, scale, by_feature, prices)
                if profit > fit[_PROFIT] or length > most or not (length or bids):
                    fit[_LENGTH], fit[_THRESHOLD], fit[_SHARPNESS], fit[_SAVED], fit[_PROFIT] = (
                        taken,
                        cut,
                        scale,
                        saving,
                        profit,
                    )
                    for index in range(taken):
                        steps[index, OP], steps[index, FEATURE], steps[index, WEIGHT] = (
                            trial[index, OP],
                            trial[index, FEATURE],
                            trial[index, WEIGHT],
                        )
                    own = 1 - own
                    break
                damping *= settings.retry_damping
            if not (fit[_LENGTH] or bids):
                break
        for at in range(start, stop, LANES):
            for order in range(3):
                store(results, (order, at), load(derivatives, (own, order, at - start)))


@jit(no_cpython_wrapper=True)
def _quadratic(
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
