"""A small neural network, as a member of a teacher."""

from itertools import pairwise

import numpy as np
from numba import float32, uint64
from numpy.typing import NDArray

from dapgc.jit import jit
from dapgc.model.arrays import Positions
from dapgc.search.kernel.accumulate import Codes, aligned_zeros
from dapgc.search.kernel.rows import Floats, Rows
from dapgc.search.kernel.simd import (
    LANES,
    PRODUCT_ROWS,
    absolute,
    add_products,
    add_row_products,
    counting_from,
    exp,
    largest,
    load,
    maximum,
    splat,
    sqrt,
    store,
    total,
    where_positive,
    whole_vectors,
)
from dapgc.search.problem import Problem

_NOISE_BATCHES = 8
# Copies train apart on any threads, and are averaged after each slice of batches.
_COPIES, _BATCHES_PER_SLICE = 2, 8
# The bias of an output that only fills a vector.
_ABSENT = -1e9
# What a copy holds for each layer. The last two are Adam's averages.
_PARAMETERS, _GRADIENT, _MEAN, _SQUARE, _PARTS = range(5)

Layers = tuple[Floats, ...]


class Network:
    """Rectified hidden layers, trained by AdamW on inputs with added noise.

    A layer is its weights by (input, output), with its biases as one more row. All widths are whole vectors.
    """

    def __init__(self, problem: Problem) -> None:
        scales, self._tuning, self._control = problem.scales, problem.tuning, problem.control
        self._noise = self._tuning.input_noise * scales.emptiness(self._tuning.columns_for_half_jitter)
        self._features, self._classes = len(scales.tops), problem.classes
        typical = np.mean(scales.variances / scales.tops**2) + 1e-6
        self._scale, self._offset = np.zeros((2, whole_vectors(self._features)), np.float32)
        self._scale[: self._features] = 1 / (scales.tops * np.sqrt(typical))
        self._offset[: self._features] = -scales.means * self._scale[: self._features]
        self._layers: Layers = ()

    def logits(self, by_row: Codes) -> Floats:
        size, count = self._tuning.batch_rows, len(by_row)
        codes = aligned_zeros((count + size, self._features), np.uint8)
        codes[:count] = by_row
        signals, logits = self._by_layer("signals"), np.empty((len(codes), self._classes), np.float32)
        for first in range(0, count, size):
            _forward(codes[first:], np.arange(size), self._scale, self._offset[None], self._layers, signals)
            logits[first : first + size] = signals[-1][:, : self._classes]
        return logits[:count]

    def train(self, rows: Rows, batches: int, rng: np.random.Generator) -> None:
        """One cycle of the learning rate, from the weights that the last one left."""
        tuning, size, (momentum, memory) = self._tuning, self._tuning.batch_rows, self._tuning.adam_betas
        self._layers = self._layers or self._first_layers(rng)
        offsets = np.tile(self._offset, (_NOISE_BATCHES * size, 1))
        noise = rng.standard_normal((len(offsets), self._features), np.float32)
        offsets[:, : self._features] += noise * np.float32(self._noise)
        drawn = rows.draw(_COPIES * batches * size, rng).reshape(_COPIES, batches, size)
        shifts, by_row = rng.integers(len(offsets) - size, size=(_COPIES, batches)), rows.by_row
        states = [aligned_zeros((_COPIES, _PARTS, *layer.shape), np.float32) for layer in self._layers]
        decay, widths = (
            tuning.weight_decay / tuning.peak_rate / batches,
            [each.shape[1] for each in self._layers],
        )
        is_used = np.zeros((_COPIES, widths[-2]), bool)

        def job(copy: int, first: int) -> None:
            own = tuple(state[copy] for state in states)
            layers = tuple(state[_PARAMETERS] for state in own)
            for layer, averaged in zip(layers, self._layers, strict=True):
                layer[:] = averaged
            signals, errors = self._by_layer("signals"), self._by_layer("errors")
            transposed = self._control.scratch(
                "transposed layer", (max(widths), max(widths[:-1]) | LANES), np.float32
            )
            for step in range(first, min(first + _BATCHES_PER_SLICE, batches)):
                batch, noisy = drawn[copy, step], offsets[shifts[copy, step] :]
                _forward(by_row, batch, self._scale, noisy, layers, signals)
                rate = tuning.peak_rate * min(tuning.rate_ramp * (step + 1) / batches, 1 - step / batches)
                unbiased = (1 - momentum) * ((1 - memory ** (step + 1)) / (1 - memory)) ** 0.5
                adam = momentum, memory, rate * unbiased, 1 - rate * decay
                _learn(rows.classes, batch, self._classes, signals, errors, transposed, own, *adam)
                if 2 * (step + 1) > batches:
                    is_used[copy] |= own[-2][_GRADIENT, -1] != 0

        for first in range(0, batches, _BATCHES_PER_SLICE):
            self._control.map(job, range(_COPIES), [first] * _COPIES)
            for layer, state in zip(self._layers, states, strict=True):
                np.add.reduce(state[:, _PARAMETERS], out=layer)
                layer *= np.float32(1 / _COPIES)
        self._drop_dead_units(np.logical_or.reduce(is_used))

    def _first_layers(self, rng: np.random.Generator) -> Layers:
        hidden = self._tuning.hidden_widths[self._features > self._tuning.most_features_for_a_wide_network]
        layers = []
        for inputs, outputs in pairwise((self._features, *hidden, self._classes)):
            layers.append(aligned_zeros((whole_vectors(inputs) + 1, whole_vectors(outputs)), np.float32))
            layers[-1][:inputs, :outputs] = rng.normal(0, inputs**-0.5, (inputs, outputs))
        layers[-1][-1, self._classes :] = _ABSENT
        return tuple(layers)

    def _drop_dead_units(self, is_used: NDArray[np.bool_]) -> None:
        """Most of the last hidden layer soon fires for no row, and would only take time."""
        *others, hidden, last = self._layers
        kept = np.sort(np.argsort(~is_used, kind="stable")[: whole_vectors(max(int(is_used.sum()), 1))])
        self._layers = (
            *others,
            hidden.take(kept, axis=1, out=aligned_zeros((len(hidden), len(kept)), np.float32)),
            last.take([*kept, -1], axis=0, out=aligned_zeros((len(kept) + 1, last.shape[1]), np.float32)),
        )

    def _by_layer(self, name: str) -> Layers:
        """Scratch for a batch's inputs and each layer's outputs. An odd number of vectors suits the cache."""
        widths = len(self._scale), *(layer.shape[1] for layer in self._layers)
        return tuple(
            self._control.scratch(f"{name} {depth}", (self._tuning.batch_rows, width | LANES), np.float32)
            for depth, width in enumerate(widths)
        )


@jit()
def _forward(
    by_row: Codes, batch: Positions, scale: Floats, offsets: Floats, layers: Layers, signals: Layers
) -> None:
    """`offsets` has a row for each of the batch, or one for all."""
    size, inputs = batch.shape[0], signals[0]
    for row in range(size):
        for first in range(0, scale.shape[0], LANES):
            offset = load(offsets, (row if offsets.shape[0] > 1 else 0, first))
            store(inputs, (row, first), load(by_row, (batch[row], first)) * load(scale, first) + offset)
    for depth in range(len(layers)):
        layer, inputs, outputs = layers[depth], signals[depth], signals[depth + 1]
        width, floor = layer.shape[0] - 1, 0 if depth + 1 < len(layers) else _ABSENT
        for first in range(0, layer.shape[1], LANES):
            for start in range(0, size, PRODUCT_ROWS):
                for row in range(PRODUCT_ROWS):
                    store(outputs, (start + row, first), load(layer, (width, first)))
                add_row_products(outputs, inputs, layer, width, start, first)
                for row in range(PRODUCT_ROWS):
                    store(outputs, (start + row, first), maximum(load(outputs, (start + row, first)), floor))


@jit()
def _learn(
    classes: NDArray[np.int32],
    batch: Positions,
    labels: int,
    signals: Layers,
    errors: Layers,
    transposed: Floats,
    states: Layers,
    momentum: float,
    memory: float,
    rate: float,
    kept: float,
) -> None:
    """Back-propagate the log loss from the `signals` that `_forward` left, and take a step of AdamW."""
    size, zero, logits, error = batch.shape[0], splat(float32(0)), signals[len(states)], errors[len(states)]
    for row in range(size):
        tops, sums = zero + _ABSENT, zero
        for first in range(0, labels, LANES):
            tops = maximum(tops, load(logits, (row, first)))
        for first in range(0, labels, LANES):
            odds = exp(load(logits, (row, first)) - largest(tops))
            store(error, (row, first), odds)
            sums += odds
        for first in range(0, labels, LANES):
            places = counting_from(first)
            is_own = where_positive(absolute(places - classes[batch[row]]), 0, 1)
            shares = where_positive(labels - places, load(error, (row, first)) / total(sums), 0)
            store(error, (row, first), shares - is_own)
    for depth in range(len(states) - 1, -1, -1):
        state, inputs, earlier, error = states[depth], signals[depth], errors[depth], errors[depth + 1]
        width, outputs, gradient = state.shape[1] - 1, state.shape[2], state[_GRADIENT]
        for first in range(0, width if depth else 0, LANES):
            for unit in range(first, first + LANES):
                for output in range(outputs):
                    transposed[output, uint64(unit)] = state[_PARAMETERS, uint64(unit), output]
            for start in range(0, size, PRODUCT_ROWS):
                for row in range(PRODUCT_ROWS):
                    store(earlier, (start + row, first), zero)
                add_row_products(earlier, error, transposed, outputs, start, first)
                for row in range(PRODUCT_ROWS):
                    at = start + row, first
                    store(earlier, at, where_positive(load(inputs, at), load(earlier, at), 0))
        for first in range(0, outputs, LANES):
            sums = zero
            for row in range(size):
                sums += load(error, (row, first))
            for row in range(width + 1):
                store(gradient, (row, first), zero if row < width else sums)
            for start in range(0, width, PRODUCT_ROWS):
                add_products(gradient, inputs, error, size, start, first)
        for row in range(width + 1):
            for first in range(0, outputs, LANES):
                # The constant keeps the averages clear of subnormal numbers, which are slow.
                slope = load(gradient, (row, first)) + float32(1e-9)
                mean = load(state, (_MEAN, row, first)) * momentum + slope
                square = load(state, (_SQUARE, row, first)) * memory + slope * slope
                step = mean / sqrt(square) * rate
                store(state, (_PARAMETERS, row, first), load(state, (_PARAMETERS, row, first)) * kept - step)
                store(state, (_MEAN, row, first), mean)
                store(state, (_SQUARE, row, first), square)
