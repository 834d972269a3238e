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
    to_quadratic,
)
from dapgc.search.kernel.accumulate import ADD, FEATURE, MINUS, OP, WEIGHT, Codes, Steps
from dapgc.search.kernel.lanes import SUM_ROWS
from dapgc.search.kernel.rows import Floats
from dapgc.search.kernel.simd import LANES, load, splat, store
from dapgc.search.loss.costs import SHARE, TOP, Prices, program_cost
from dapgc.search.loss.node_losses import Indices, NodeLosses, differentiate
from dapgc.search.loss.soft_routing import Integers
from dapgc.search.problem import MoveContext
from dapgc.search.scales import Reals
from dapgc.search.soft_graph import SoftNode

# The columns of the kernel's table of fits.
_LENGTH, _THRESHOLD, _SHARPNESS, _MOST, _SEED, _STEP_PRICE, _SAVED, _PROFIT = range(8)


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
    newton_rows: float
    light_curvature: float
    least_curvature: float
    retry_damping: float


def improve(
    nodes: Sequence[SoftNode],
    losses: NodeLosses,
    context: MoveContext,
    most_steps: Sequence[int],
    seeds: Sequence[int],
    turns: int = 1,
    bids: bool = False,
    by_row: bool = False,
) -> list[NodeFit]:
    """A Newton step in each of `turns`, which is kept only if it profits on all the rows of the loss.

    An empty node takes any step. `bids` keep their sharpness, and may be empty.
    Only with `by_row` do the fits have derivatives.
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
            for n, *rest in zip(nodes, most_steps, seeds, losses.step_prices.tolist(), strict=True)
        ],
        float,
    )
    settings = _Settings(
        float(costs.max_weight), *(float(getattr(tuning, name)) for name in _Settings._fields[1:])
    )
    results, longest = np.empty((3, losses.starts[-1] * by_row), np.float32), rows.codes.shape[1] + LANES
    data = rows.codes, rows.by_row, losses.starts, losses.rows, losses.terms
    rules = (
        turns,
        bids,
        costs.by_feature,
        costs.prices,
        settings,
        np.array(tuning.stretches),
    )
    buffers = (
        scratch("sums", (SUM_ROWS,), np.int16),
        scratch("derivatives", (3, 3, longest), np.float32),
        scratch("indices", (2, longest + width), np.uint32),
        scratch("by place", (PLACES, width + size), np.float32),
        scratch("picked codes", (DESIGN_ROWS, size), np.uint8),
        scratch("products", (2, max(size, DESIGN_ROWS), size), np.float32),
        scratch("tables", (4, size, size), np.float64),
    )
    _improve_each(*data, programs, fits, results, *rules, *buffers)
    ends = losses.starts.tolist()
    return [
        NodeFit(
            SoftNode(program[: int(length)].copy(), threshold, sharpness, node.below, node.above),
            saving,
            profit,
            results[:, start:stop],
        )
        for node, program, (length, threshold, sharpness, *_, saving, profit), start, stop in zip(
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
    turns: int,
    bids: bool,
    by_feature: Reals,
    prices: Prices,
    settings: _Settings,
    stretches: Reals,
    sums: NDArray[np.int16],
    derivatives: Floats,
    indices: Indices,
    by_place: Floats,
    picked: Codes,
    products: Floats,
    tables: Reals,
) -> None:
    """The last of `programs` is the trial. `derivatives` has the node's, the trial's and the sample's."""
    sample, features, design, gram, sampled = indices[0], indices[1], products[0], products[1], derivatives[2]
    hessian, table, vectors, trials = tables[0], tables[1], tables[2], tables[3]
    trial, width = programs[fits.shape[0]], by_row.shape[1]
    for site in range(fits.shape[0]):
        start, stop, steps, fit = starts[site], starts[site + 1], programs[site], fits[site]
        seed, most, own = np.int64(fit[_SEED]), np.int64(fit[_MOST]), 0
        loss = codes, rows, terms, start, stop, settings.least_curvature, sums
        length, threshold, sharpness = np.int64(fit[_LENGTH]), fit[_THRESHOLD], fit[_SHARPNESS]
        fit[_SAVED] = differentiate(steps, length, threshold, sharpness, derivatives[own], *loss)
        fit[_PROFIT] = fit[_SAVED] - program_cost(
            steps, length, sharpness, fit[_STEP_PRICE], by_feature, prices
        )
        for _ in range(turns):
            length, threshold, sharpness = np.int64(fit[_LENGTH]), fit[_THRESHOLD], fit[_SHARPNESS]
            seed = (seed * 1664525 + 1013904223) & 0xFFFFFFFF
            thinning = settings.newton_rows, settings.light_curvature, seed
            count = sample_rows(rows, start, stop, derivatives[own], sample, sampled, *thinning)
            if not count:
                break
            for first in range(0, width, LANES):
                store(by_place, (WEIGHTS, first), splat(float32(0)))
            for index in range(length):
                sign = 1 if steps[index, OP] == ADD else -1
                by_place[WEIGHTS, steps[index, FEATURE]] = sign * steps[index, WEIGHT]
            new = np.int64(settings.new_features)
            new = new if length + new + new // 2 < width else width
            size = choose_features(by_row, sample, sampled, count, by_feature, by_place, features, new)
            multiply_out(by_row, sample, sampled, count, features, size, by_place, picked, design, gram)
            step_bytes = prices.packed_step_bytes if length > prices.packed_bytes else 1.0
            for index in range(size):
                vectors[CURRENT, index] = by_place[WEIGHTS, features[index]]
                vectors[PRICE, index] = prices.byte * (by_feature[SHARE, features[index]] + step_bytes)
                vectors[PRICE, index] += fit[_STEP_PRICE]

            damping, max_weight = 1.0, settings.max_weight
            while damping <= settings.retry_damping:
                to_quadratic(gram, size, features, by_feature, sharpness, damping, vectors, hessian, table)
                scale = sharpness if bids else 0.0
                select_and_round(table, size, max_weight, most, scale, stretches, vectors, trials)
                scale = descend(hessian, size, max_weight, most, scale, vectors, trials)
                if not scale > 0:
                    break
                # The gate's argument at the rows' centre takes its own Newton step.
                cut = (sharpness * threshold - gram[size + 1, size] / gram[size, size] / damping) / scale
                for index in range(size):
                    centre = gram[size, index] / gram[size, size] + gram[size + 2, index]
                    cut += (vectors[BEST, index] - vectors[CURRENT, index] * sharpness / scale) * centre
                taken = _to_steps(vectors[BEST], features, size, -cut if bids else 0.0, by_feature, trial)
                if taken < 0 and max_weight > 1 and not bids:
                    # Lighter weights may not overflow. A bid cannot change its scale, so it is damped.
                    max_weight //= 2
                    continue
                damping *= settings.retry_damping
                if taken < 0:
                    continue
                saving = differentiate(trial, taken, cut, scale, derivatives[1 - own], *loss)
                profit = saving - program_cost(trial, taken, scale, fit[_STEP_PRICE], by_feature, prices)
                if profit > fit[_PROFIT] or length > most or not (length or bids):
                    fit[_LENGTH], fit[_THRESHOLD], fit[_SHARPNESS] = taken, cut, scale
                    fit[_SAVED], fit[_PROFIT], own = saving, profit, 1 - own
                    _to_steps(vectors[BEST], features, size, 0.0, by_feature, steps)
                    break
            if not (fit[_LENGTH] or bids):
                break
        for at in range(start, stop if results.shape[1] else 0, LANES):
            for order in range(3):
                store(results, (order, at), load(derivatives, (own, order, at - start)))


@jit(no_cpython_wrapper=True)
def _to_steps(
    weights: Reals, features: Indices, size: int, offset: float, by_feature: Reals, steps: Steps
) -> int:
    """Returns how many there are, or -1 if their sum could overflow, with `offset` or without."""
    low, high, length = (offset - 1 if offset < 0 else 0.0), (offset + 1 if offset > 0 else 0.0), 0
    for index in range(size):
        reach = weights[index] * by_feature[TOP, features[index]]
        if reach:
            low, high = (low, high + reach) if reach > 0 else (low + reach, high)
            steps[length, OP], steps[length, FEATURE] = ADD if reach > 0 else MINUS, features[index]
            steps[length, WEIGHT] = abs(weights[index])
            length += 1
    return length if -low <= MAX_ACCUMULATOR and high <= MAX_ACCUMULATOR else -1
