"""A small neural network, as a member of a teacher."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from dapgc.search.kernel.accumulate import Codes
from dapgc.search.kernel.rows import Rows
from dapgc.search.loss.soft_routing import Floats
from dapgc.search.problem import Problem

_NOISE_BATCHES = 8
_BATCHES_PER_SLICE = 16


class Network:
    """Rectified hidden layers, trained by AdamW on inputs with added noise."""

    def __init__(self, problem: Problem) -> None:
        scales, self._tuning = problem.scales, problem.tuning
        self._centre = scales.means.astype(np.float32)
        typical = np.mean(scales.variances / scales.tops**2) + 1e-6
        self._scale = (1 / (scales.tops * np.sqrt(typical))).astype(np.float32)
        widths = list(pairwise((len(self._centre), *self._tuning.hidden_widths, problem.classes)))
        self._ends = np.cumsum([(inputs + 1) * outputs for inputs, outputs in widths])
        self._outputs = [outputs for _, outputs in widths]
        self._parameters = np.zeros(self._ends[-1], np.float32)
        self._layers = self._split(self._parameters)

    def _split(self, flat: Floats) -> list[Floats]:
        """Each layer is its weights with its biases as one more row."""
        return [
            part.reshape(-1, width)
            for part, width in zip(np.split(flat, self._ends[:-1]), self._outputs, strict=True)
        ]

    def _forward(self, inputs: Floats) -> list[Floats]:
        signals = [inputs]
        for layer in self._layers:
            signals.append(signals[-1] @ layer[:-1] + layer[-1])
            if layer is not self._layers[-1]:
                np.maximum(signals[-1], 0, out=signals[-1])
        odds = np.exp((signals[-1] - signals[-1].max(axis=1, keepdims=True)).clip(min=-20))
        return [*signals[:-1], odds / odds.sum(axis=1, keepdims=True)]

    def probabilities(self, by_row: Codes) -> Floats:
        return self._forward((by_row - self._centre) * self._scale)[-1]

    def train(self, rows: Rows, rng: np.random.Generator) -> Iterator[None]:
        tuning, size, (momentum, memory) = self._tuning, self._tuning.batch_rows, self._tuning.adam_betas
        batches = int(np.clip(tuning.epochs * len(rows) // size, *tuning.batch_range))
        for layer in self._layers:
            layer[:-1] = rng.normal(0, (len(layer) - 1) ** -0.5, layer[:-1].shape)
        gradient, mean, square, change = np.zeros((4, len(self._parameters)), np.float32)
        gradients = self._split(gradient)
        noise = rng.standard_normal((_NOISE_BATCHES * size, len(self._centre)), np.float32)
        noise *= np.float32(tuning.input_noise)
        for step, batch in enumerate(rows.draw(batches * size, rng).reshape(batches, size)):
            inputs = (rows.by_row[batch] - self._centre) * self._scale
            inputs += noise[rng.integers(len(noise) - size) :][:size]
            *signals, error = self._forward(inputs)
            error[np.arange(size), rows.classes[batch]] -= 1
            for signal, layer, slot in reversed(list(zip(signals, self._layers, gradients, strict=True))):
                np.matmul(signal.T, error, out=slot[:-1])
                error.sum(axis=0, out=slot[-1])
                if signal is not inputs:
                    error = error @ layer[:-1].T
                    error *= signal > 0
            rate = tuning.peak_rate * min(tuning.rate_ramp * (step + 1) / batches, 1 - step / batches)
            # The constant keeps the averages clear of subnormal numbers, which are slow.
            gradient += 1e-9
            mean *= momentum
            mean += gradient
            square *= memory
            square += np.square(gradient, out=gradient)
            np.divide(mean, np.sqrt(square, out=change), out=change)
            change *= rate * (1 - momentum) * ((1 - memory ** (step + 1)) / (1 - memory)) ** 0.5
            self._parameters *= 1 - rate * tuning.weight_decay
            self._parameters -= change
            if step % _BATCHES_PER_SLICE == 0:
                yield
