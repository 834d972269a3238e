"""Ridge regression on the classes' indicators, with a kernel or without, as members of a teacher."""

from collections.abc import Iterator

import numpy as np
from numba import float32

from dapgc.jit import jit
from dapgc.search.kernel.accumulate import Codes, aligned_zeros
from dapgc.search.kernel.rows import Floats, Rows
from dapgc.search.kernel.simd import (
    LANES,
    PRODUCT_ROWS,
    absolute,
    add_row_products,
    exp,
    load,
    splat,
    sqrt,
    store,
    whole_vectors,
)
from dapgc.search.problem import Problem

# So that a block of kernel values stays in cache.
_CELLS_PER_BLOCK = 100_000


class LinearRidge:
    def __init__(self, problem: Problem) -> None:
        self._scales, self._classes, self._tuning = problem.scales, problem.classes, problem.tuning
        self._control = problem.control

    def train(self, rows: Rows, rng: np.random.Generator) -> Iterator[None]:
        inputs, targets = self._prepare(rows, rng, 0.0)
        ridge = self._tuning.linear_ridge * np.eye(inputs.shape[1])
        self._weights = np.linalg.solve(
            inputs.T * rows.weights @ inputs + ridge, inputs.T * rows.weights @ targets
        )
        yield

    def logits(self, by_row: Codes) -> Floats:
        return self._inputs(by_row) @ self._weights.astype(np.float32)

    def _prepare(self, rows: Rows, rng: np.random.Generator, relevance: float) -> tuple[Floats, Floats]:
        """Inputs that lie 1 apart on average, and centred targets. Telling features stretch further."""
        scales, values = self._scales, rows.by_row[: len(rows)].astype(np.float32)
        targets = np.eye(self._classes, dtype=np.float32)[rows.classes]
        self._centre = values.mean(axis=0)
        values -= self._centre
        squares = np.square(values).sum(axis=0)
        spreads = np.bincount(scales.columns, squares / len(rows) / scales.tops**2 * ~scales.one_hot)[
            scales.columns
        ]
        typical = spreads.sum() / max(np.count_nonzero(spreads), 1)
        # Readings on one scale keep their proportions.
        spreads = np.where(scales.shares_a_scaling, typical, spreads + typical / 10)
        explained = (np.square(targets.T @ values) / targets.sum(axis=0).clip(min=1)[:, None]).sum(axis=0)
        scale = (explained / (squares + 1) + 2 * self._classes / len(rows)) ** relevance
        scale /= scales.tops * np.sqrt(np.where(scales.one_hot, 1, spreads + 1e-9))
        self._scale = (scale / np.sqrt(2 * (squares @ scale**2) / len(rows) + 1e-12)).astype(np.float32)
        return values * self._scale, targets - rows.weights @ targets / rows.weights.sum()

    def _inputs(self, by_row: Codes) -> Floats:
        return (by_row - self._centre) * self._scale


class KernelRidge(LinearRidge):
    """The kernel is exp(-distance**1.5). Past some hundreds of rows, only a sample of them are centres."""

    def train(self, rows: Rows, rng: np.random.Generator) -> Iterator[None]:
        tuning = self._tuning
        inputs, targets = self._prepare(rows, rng, tuning.kernel_relevance)
        is_exact = len(rows) <= 1.5 * tuning.kernel_centres
        centres = inputs if is_exact else inputs[np.unique(rows.draw(tuning.kernel_centres, rng))]
        self._count = len(centres)
        self._centres = aligned_zeros((centres.shape[1] + 2, whole_vectors(self._count) | LANES), np.float32)
        self._centres[:, : self._count] = np.vstack(
            [-2 * centres.T, np.vecdot(centres, centres), np.ones(self._count)]
        )
        among = self._kernel(centres)
        if is_exact:
            among[np.diag_indices(len(rows))] += tuning.kernel_ridge / rows.weights.clip(min=1e-3)
            self._weights, self._offsets = (
                np.linalg.solve(among, targets),
                np.zeros(self._classes, np.float32),
            )
        else:
            # Taking out the means spares float32 a cancellation.
            means, root = among.mean(axis=0), np.sqrt(rows.weights)[:, None]
            design = self._kernel(inputs)
            design -= means
            design *= root
            normal = (design.T @ design).astype(np.float64)
            normal += tuning.kernel_ridge * among + np.diag(2e-6 * normal.diagonal() + 1e-4)
            self._weights = np.linalg.solve(normal, design.T @ (targets * root)).astype(np.float32)
            self._offsets = means @ self._weights
        yield

    def logits(self, by_row: Codes) -> Floats:
        inputs, step = self._inputs(by_row), whole_vectors(_CELLS_PER_BLOCK // len(self._weights) + 1)
        block = self._control.scratch("kernel values", (step, self._centres.shape[1]), np.float32)
        parts = [
            self._kernel(inputs[at : at + step], block) @ self._weights for at in range(0, len(inputs), step)
        ]
        return np.concatenate(parts) - self._offsets

    def _kernel(self, inputs: Floats, out: Floats | None = None) -> Floats:
        """By (input, centre)."""
        extended = np.ones((whole_vectors(len(inputs)), inputs.shape[1] + 2), np.float32)
        extended[: len(inputs), :-2], extended[: len(inputs), -1] = inputs, np.vecdot(inputs, inputs)
        out = aligned_zeros((len(extended), self._centres.shape[1]), np.float32) if out is None else out
        _similarities(extended, self._centres, out)
        return out[: len(inputs), : self._count]


@jit()
def _similarities(inputs: Floats, centres: Floats, out: Floats) -> None:
    """The product of `inputs` and `centres` is their squared distances."""
    for first in range(0, centres.shape[1], LANES):
        for start in range(0, inputs.shape[0], PRODUCT_ROWS):
            for row in range(PRODUCT_ROWS):
                store(out, (start + row, first), splat(float32(0)))
            add_row_products(out, inputs, centres, centres.shape[0], start, first)
            for row in range(PRODUCT_ROWS):
                distances = sqrt(absolute(load(out, (start + row, first))))
                store(out, (start + row, first), exp(0 - distances * sqrt(distances)))
