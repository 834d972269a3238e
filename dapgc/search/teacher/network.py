"""A small neural network, as a member of a teacher."""

from itertools import pairwise

import numpy as np
from numba import float32

from dapgc.jit import jit
from dapgc.search.kernel.accumulate import Codes, aligned_zeros
from dapgc.search.kernel.rows import Floats, Rows
from dapgc.search.kernel.simd import LANES, load, sqrt, store
from dapgc.search.probabilities import softmax
from dapgc.search.problem import Problem

_NOISE_BATCHES = 8
# Copies train apart on any threads, and are averaged after each slice of batches.
_COPIES, _BATCHES_PER_SLICE = 2, 8


class Network:
    """Rectified hidden layers, trained by AdamW on inputs with added noise."""

    def __init__(self, problem: Problem) -> None:
        scales, self._tuning, self._control = problem.scales, problem.tuning, problem.control
        self._noise = self._tuning.input_noise * scales.emptiness(self._tuning.columns_for_half_jitter)
        self._centre = scales.means.astype(np.float32)
        typical = np.mean(scales.variances / scales.tops**2) + 1e-6
        self._scale = (1 / (scales.tops * np.sqrt(typical))).astype(np.float32)
        hidden = self._tuning.hidden_widths[len(self._centre) > self._tuning.most_features_for_a_wide_network]
        widths = list(pairwise((len(self._centre), *hidden, problem.classes)))
        self._ends = np.cumsum([(inputs + 1) * outputs for inputs, outputs in widths])
        self._outputs = [outputs for _, outputs in widths]
        self._parameters = np.zeros(-(-self._ends[-1] // LANES) * LANES, np.float32)

    def _layers(self, flat: Floats) -> list[Floats]:
        """Each layer is its weights with its biases as one more row."""
        return [
            part.reshape(-1, width)
            for part, width in zip(np.split(flat, self._ends), self._outputs, strict=False)
        ]

    @staticmethod
    def _forward(layers: list[Floats], inputs: Floats) -> list[Floats]:
        signals = [inputs]
        for layer in layers:
            signals.append(signals[-1] @ layer[:-1])
            signals[-1] += layer[-1]
            if layer is not layers[-1]:
                np.maximum(signals[-1], 0, out=signals[-1])
        return signals

    def logits(self, by_row: Codes) -> Floats:
        return self._forward(self._layers(self._parameters), (by_row - self._centre) * self._scale)[-1]

    def train(self, rows: Rows, batches: int, rng: np.random.Generator) -> None:
        """One cycle of the learning rate, from the weights that the last one left."""
        tuning, size, (momentum, memory) = self._tuning, self._tuning.batch_rows, self._tuning.adam_betas
        for layer in () if self._parameters.any() else self._layers(self._parameters):
            layer[:-1] = rng.normal(0, (len(layer) - 1) ** -0.5, layer[:-1].shape)
        noise = rng.standard_normal((_NOISE_BATCHES * size, len(self._centre)), np.float32)
        noise = noise * np.float32(self._noise) - self._centre * self._scale
        drawn = rows.draw(_COPIES * batches * size, rng).reshape(_COPIES, batches, size)
        shifts = rng.integers(len(noise) - size, size=(_COPIES, batches))
        # By copy: its parameters, their gradient, and Adam's two averages.
        states, by_row = aligned_zeros((_COPIES, 4, len(self._parameters)), np.float32), rows.by_row
        views = [(self._layers(state[0]), self._layers(state[1])) for state in states]
        decay, every = tuning.weight_decay / tuning.peak_rate / batches, np.arange(size)

        def job(copy: int, first: int) -> None:
            states[copy, 0], (layers, gradients) = self._parameters, views[copy]
            for step in range(first, min(first + _BATCHES_PER_SLICE, batches)):
                inputs = by_row.take(drawn[copy, step], axis=0) * self._scale
                inputs += noise[shifts[copy, step] :][:size]
                *signals, logits = self._forward(layers, inputs)
                error = softmax(logits.T.copy()).T
                error[every, rows.classes.take(drawn[copy, step])] -= 1
                for signal, layer, slot in reversed(list(zip(signals, layers, gradients, strict=True))):
                    np.matmul(signal.T, error, out=slot[:-1])
                    error.sum(axis=0, out=slot[-1])
                    if signal is not inputs:
                        error = error @ layer[:-1].T
                        error *= signal > 0
                rate = tuning.peak_rate * min(tuning.rate_ramp * (step + 1) / batches, 1 - step / batches)
                unbiased = (1 - momentum) * ((1 - memory ** (step + 1)) / (1 - memory)) ** 0.5
                _adam_step(states[copy], momentum, memory, rate * unbiased, 1 - rate * decay)

        for first in range(0, batches, _BATCHES_PER_SLICE):
            self._control.map(job, range(_COPIES), [first] * _COPIES)
            self._parameters = states[:, 0].mean(axis=0)


@jit()
def _adam_step(state: Floats, momentum: float, memory: float, rate: float, kept: float) -> None:
    for at in range(0, state.shape[1], LANES):
        # The constant keeps the averages clear of subnormal numbers, which are slow.
        gradient = load(state, (1, at)) + float32(1e-9)
        mean, square = (
            load(state, (2, at)) * momentum + gradient,
            load(state, (3, at)) * memory + gradient * gradient,
        )
        store(state, (0, at), load(state, (0, at)) * kept - mean / sqrt(square) * rate)
        store(state, (2, at), mean)
        store(state, (3, at), square)
