"""Ridge regression on the classes' indicators, with a kernel or without, as members of a teacher."""

from collections.abc import Iterator

import numpy as np

from dapgc.search.kernel.accumulate import Codes
from dapgc.search.kernel.rows import Floats, Rows
from dapgc.search.problem import Problem

# So that a block of kernel values stays in cache.
_CELLS_PER_BLOCK = 100_000


class LinearRidge:
    def __init__(self, problem: Problem) -> None:
        self._scales, self._classes, self._tuning = problem.scales, problem.classes, problem.tuning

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
        self._centres = np.vstack(
            [-2 * centres.T, np.square(centres).sum(axis=1), np.ones(len(centres), np.float32)]
        )
        among = np.concatenate(list(self._kernel(centres)))
        if is_exact:
            among[np.diag_indices(len(rows))] += tuning.kernel_ridge / rows.weights.clip(min=1e-3)
            self._weights, self._offsets = (
                np.linalg.solve(among, targets),
                np.zeros(self._classes, np.float32),
            )
        else:
            # Taking out the means spares float32 a cancellation.
            means, root = among.mean(axis=0), np.sqrt(rows.weights)[:, None]
            design = (np.concatenate(list(self._kernel(inputs))) - means) * root
            normal = (design.T @ design).astype(np.float64)
            normal += tuning.kernel_ridge * among + np.diag(2e-6 * normal.diagonal() + 1e-4)
            self._weights = np.linalg.solve(normal, design.T @ (targets * root)).astype(np.float32)
            self._offsets = means @ self._weights
        yield

    def logits(self, by_row: Codes) -> Floats:
        return (
            np.concatenate([block @ self._weights for block in self._kernel(self._inputs(by_row))])
            - self._offsets
        )

    def _kernel(self, inputs: Floats) -> Iterator[Floats]:
        inputs = np.column_stack([inputs, np.ones(len(inputs), np.float32), np.square(inputs).sum(axis=1)])
        step = _CELLS_PER_BLOCK // self._centres.shape[1] + 1
        for start in range(0, len(inputs), step):
            distances = inputs[start : start + step] @ self._centres
            np.sqrt(np.abs(distances, out=distances), out=distances)
            distances *= np.sqrt(distances)
            yield np.exp(np.negative(distances, out=distances), out=distances)
