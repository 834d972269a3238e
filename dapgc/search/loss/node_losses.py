"""Each node's share of the loss, with the rest of the graph held still.

A row of success `s` has the loss `weight * f(s) + doubt * f(1 - s)`, where `f(s) = 1 - log(1 + convexity * s)
/ log(1 + convexity)`. With little convexity that is the expected error. With much it is the log loss, yet a
hopeless row never costs more than its weight. Only a teacher's rows have doubt.
"""

import math
from dataclasses import dataclass

import numpy as np
from numba import float32, uint32, uint64
from numpy.typing import NDArray

from dapgc.jit import jit
from dapgc.search.control import Control
from dapgc.search.kernel.accumulate import CACHE_LINE, Codes, Steps
from dapgc.search.kernel.lanes import SUM_ROWS, add_up
from dapgc.search.kernel.rows import ROUTED_ROWS, Floats, RowsByClass
from dapgc.search.kernel.simd import (
    LANES,
    absolute,
    count_positive,
    counting_from,
    exp,
    load,
    log,
    maximum,
    minimum,
    pack,
    prefetch,
    splat,
    store,
    total,
    whole_vectors,
)
from dapgc.search.loss.soft_routing import CERTAIN, Blocks, Integers, Routing, Slots
from dapgc.search.scales import Reals
from dapgc.search.tuning import Tuning

Indices = NDArray[np.uint32]

# The rows of `NodeLosses.terms`.
WEIGHT, RISE, DOUBT, DOUBT_RISE, TIME_SAVING, OFFSET, GAIN, TERMS = range(8)
# The rows that `differentiate` fills.
SAVING, SLOPE, CURVATURE = range(3)


def row_losses(success: Floats, weights: Floats, doubts: Floats, convexity: float) -> Floats:
    kept = weights * np.log1p(convexity * success) + doubts * np.log1p(convexity * (1 - success))
    return weights + doubts - kept / math.log1p(convexity)


@dataclass(frozen=True)
class NodeLosses:
    """For each of several nodes, the `rows[starts[n]:starts[n + 1]]` whose loss depends on it.

    They ascend, and fill whole vectors. Sending a share `g` of one above saves `weight * log(1 + rise * g)`
    of loss, the like for its doubt, and `time_saving * g`. Its gain is the saving if `g` is 1. Its offset is
    subtracted from the logit of `g`. `step_prices` has the loss that each node's rows pay for one step.
    """

    starts: Integers
    rows: Indices
    terms: Floats
    step_prices: Reals

    @classmethod
    def of_one(
        cls,
        chosen: Indices,
        low: Floats,
        high: Floats,
        offsets: Floats | float,
        rows: RowsByClass,
        convexity: float,
        step_price: float = 0.0,
    ) -> "NodeLosses":
        """For a node that gives these rows the success `low` below and `high` above."""
        count = len(chosen)
        size = whole_vectors(count)
        buffers = np.empty(size, np.uint32), np.zeros((TERMS, size), np.float32)
        losses = cls(np.array([0, size]), *buffers, np.array([step_price]))
        losses.rows[:count], losses.rows[count:] = chosen, chosen[-1:]
        losses.terms[RISE, :count], losses.terms[DOUBT_RISE, :count] = low, high
        losses.terms[OFFSET, :count] = offsets
        losses.terms[WEIGHT, :count], losses.terms[DOUBT, :count] = rows.weights[chosen], rows.doubts[chosen]
        _to_terms(convexity, size, losses.terms)
        return losses

    @classmethod
    def of(
        cls,
        routing: Routing,
        sites: list[tuple[int, int, int, int]],
        rows: RowsByClass,
        convexity: float,
        time_price: float,
        tuning: Tuning,
        control: Control,
    ) -> "NodeLosses":
        """A site is a node's two edges and its two successors.

        For a new node the above edge is -1, since the rows of its below edge all go below so far. The
        result lasts until the same thread asks for another.
        """
        table = np.array(sites, np.int64).reshape(-1, 4)
        tiles = int(np.count_nonzero(routing.flows[:, table[:, 0]] | routing.flows[:, table[:, 1]]))
        # With few distinct sizes, one call after another uses the same memory.
        size = (ROUTED_ROWS << tiles.bit_length()) + 5 * LANES
        buffers = (
            control.scratch("affected rows", (size,), np.uint32),
            control.scratch("terms", (TERMS, size), np.float32),
        )
        reach = routing.traffic[table[:, 0]] + routing.traffic[table[:, 1]] * (table[:, 1] >= 0)
        onward = routing.onward_steps(tuning.steps_per_vertex)
        time_savings = time_price * (onward[table[:, 2]] - onward[table[:, 3]])
        losses = cls(np.zeros(len(table) + 1, np.int64), *buffers, time_price * rows.mass * reach)
        arrays = routing.blocks, routing.values, routing.flows, routing.success, rows.weights, rows.doubts
        _collect(
            *arrays,
            table,
            time_savings,
            tuning.least_swing,
            tuning.least_time_saving,
            losses.starts,
            *buffers,
        )
        _to_terms(convexity, int(losses.starts[-1]), losses.terms)
        return losses

    def span(self, index: int) -> slice:
        return slice(*self.starts[index : index + 2].tolist())

    def gains(self, index: int) -> Floats:
        """By row, the loss saved by going above for certain."""
        return self.terms[GAIN, self.span(index)]


@jit()
def _collect(
    blocks: Blocks,
    values: Slots,
    flows: Slots,
    success: Floats,
    weights: Floats,
    doubts: Floats,
    sites: Integers,
    time_savings: Reals,
    least_swing: float,
    least_time_saving: float,
    starts: Integers,
    rows: Indices,
    terms: Floats,
) -> None:
    """The rows that each site affects, with the terms that `_to_terms` starts from."""
    count, zero = 0, splat(float32(0))
    for site in range(sites.shape[0]):
        per_flow = float32(time_savings[site] / CERTAIN)
        for tile in range(values.shape[0]):
            below, above = (
                flows[tile, sites[site, 0]],
                flows[tile, sites[site, 1]] if sites[site, 1] >= 0 else uint32(0),
            )
            lower, upper = values[tile, sites[site, 2]], values[tile, sites[site, 3]]
            ahead = tile + 2 if tile + 2 < values.shape[0] else tile
            for side in range(2 if flows[ahead, sites[site, 0]] | flows[ahead, sites[site, 1]] else 0):
                for row in range(0, ROUTED_ROWS, CACHE_LINE):
                    prefetch(blocks, (flows[ahead, sites[site, side]], row))
                    prefetch(blocks, (values[ahead, sites[site, 2 + side]], row))
            for row in range(0, ROUTED_ROWS if (below | above) and (lower | upper) else 0, LANES):
                at, rise = (
                    tile * ROUTED_ROWS + row,
                    (load(blocks, (upper, row)) - load(blocks, (lower, row))) * (1 / CERTAIN**2),
                )
                low, high = (
                    load(success, at) - load(blocks, (above, row)) * rise,
                    load(success, at) + load(blocks, (below, row)) * rise,
                )
                time_saving = (load(blocks, (below, row)) + load(blocks, (above, row))) * per_flow
                excess = maximum(
                    absolute(high - low) - least_swing, absolute(time_saving) - least_time_saving
                )
                if count_positive(excess):
                    store(rows, count, pack(counting_from(at), excess))
                    store(terms, (WEIGHT, count), pack(load(weights, at), excess))
                    store(terms, (DOUBT, count), pack(load(doubts, at), excess))
                    store(terms, (RISE, count), pack(low, excess))
                    store(terms, (DOUBT_RISE, count), pack(high, excess))
                    store(
                        terms,
                        (TIME_SAVING, count),
                        pack(time_saving * (load(weights, at) + load(doubts, at)), excess),
                    )
                    count += count_positive(excess)
        store(rows, count, zero + rows[count - 1 if count else 0])
        for term in range(OFFSET):
            store(terms, (term, count), zero)
        starts[site + 1] = count = (count + LANES - 1) // LANES * LANES
    for index in range(0, count, LANES):
        store(terms, (OFFSET, index), zero)


@jit()
def _to_terms(convexity: float, count: int, terms: Floats) -> None:
    """The two rises start as the rows' success below and above."""
    unit = 1 / math.log1p(convexity)
    for index in range(0, count, LANES):
        low = minimum(maximum(load(terms, (RISE, index)), 0), 1)
        high = minimum(maximum(load(terms, (DOUBT_RISE, index)), 0), 1)
        gain = load(terms, (TIME_SAVING, index))
        for term in (WEIGHT, DOUBT):
            weight, ratio = load(terms, (term, index)) * unit, (1 + convexity * high) / (1 + convexity * low)
            store(terms, (term, index), weight)
            store(terms, (term + 1, index), ratio - 1)
            low, high, gain = 1 - low, 1 - high, gain + weight * log(ratio)
        store(terms, (GAIN, index), gain)


@jit(no_cpython_wrapper=True)
def differentiate(
    steps: Steps,
    length: int,
    threshold: float,
    sharpness: float,
    derivatives: Floats,
    codes: Codes,
    rows: Indices,
    terms: Floats,
    start: int,
    stop: int,
    least_curvature: float,
    sums: NDArray[np.int16],
) -> float:
    """The loss saved against sending every row below.

    `derivatives` takes that saving by row, and its first two derivatives by the gate's argument.
    """
    index, end = uint64(start), uint64(stop)
    while index < end:
        block = rows[index] // SUM_ROWS * SUM_ROWS
        add_up(codes, steps, 0, length, block, sums, 0)
        while index < end and rows[index] < block + SUM_ROWS:
            derivatives[SLOPE, index - uint64(start)] = sums[rows[index] % uint32(SUM_ROWS)]
            index += uint64(1)
    saved = splat(float32(0))
    for at in range(stop - start - LANES, -1, -LANES):
        gate = 1 / (
            1
            + exp(
                load(terms, (OFFSET, start + at)) - (load(derivatives, (SLOPE, at)) - threshold) * sharpness
            )
        )
        saving = load(terms, (TIME_SAVING, start + at)) * gate
        slope = saving * (1 - gate)
        curvature, steepness = slope * (2 * gate - 1), absolute(slope)
        for term in (WEIGHT, DOUBT):
            rise = load(terms, (term + 1, start + at))
            weight = load(terms, (term, start + at))
            own = rise * gate * (1 - gate) / (1 + rise * gate)
            saving, slope = saving + weight * log(1 + rise * gate), slope + weight * own
            curvature, steepness = (
                curvature + weight * own * (own + 2 * gate - 1),
                steepness + weight * absolute(own),
            )
        store(derivatives, (SAVING, at), saving)
        store(derivatives, (SLOPE, at), slope)
        store(derivatives, (CURVATURE, at), maximum(curvature, steepness * least_curvature))
        saved += saving
    return float(total(saved))
