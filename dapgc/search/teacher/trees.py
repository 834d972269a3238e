"""Boosted trees. They only ever label rows for the search, and are then thrown away."""

from collections.abc import Iterator

import numpy as np
from threadpoolctl import ThreadpoolController

from dapgc.model.ops import MAX_CODE
from dapgc.search.kernel.accumulate import Codes
from dapgc.search.kernel.rows import Rows
from dapgc.search.loss.soft_routing import Floats
from dapgc.search.scales import Scales

_ROUNDS = 80
_ROUNDS_PER_SLICE = 40
_LEAVES = 8
_FASTEST_RATE, _RATE_PER_ROOT_ROW = 0.25, 0.0025
_MOST_ROWS = 50_000
_CELLS_OF_OVERHEAD_PER_TREE, _CELLS_OF_OVERHEAD_PER_COLUMN = 300_000, 4000
_MOST_CELLS_PER_ROUND = 2_000_000
_FEWEST_ROWS = 100


class Trees:
    """Reads one number for each column, since one-hot codes would multiply the work."""

    def __init__(self, scales: Scales, classes: int) -> None:
        self._scales, self._classes = scales, classes

    @staticmethod
    def are_affordable(rows: Rows, scales: Scales, classes: int) -> bool:
        per_column = min(len(rows), _MOST_ROWS) + _CELLS_OF_OVERHEAD_PER_COLUMN
        cells = per_column * scales.column_count + _CELLS_OF_OVERHEAD_PER_TREE
        trees = classes if classes > 2 else 1
        return len(rows) >= _FEWEST_ROWS and trees * cells <= _MOST_CELLS_PER_ROUND

    def train(self, rows: Rows, rng: np.random.Generator) -> Iterator[None]:
        from sklearn.ensemble import HistGradientBoostingClassifier

        self._openmp = ThreadpoolController().select(user_api="openmp")
        rows, scales = rows.thin(_MOST_ROWS, rng), self._scales
        codes = rows.by_row[: len(rows)].astype(np.float32)
        # Categories are ordered by how often they go with the commonest class, above any sum of windows.
        commonest = (rows.classes == np.bincount(rows.classes).argmax()).astype(np.float32)
        rates = (commonest @ codes + MAX_CODE * commonest.mean()) / (codes.sum(axis=0) + MAX_CODE)
        self._factors = np.where(scales.one_hot, 16 * (1 + rates), 1).astype(np.float32)
        columns = self._columns(codes)
        self._model = HistGradientBoostingClassifier(
            learning_rate=min(_FASTEST_RATE, _RATE_PER_ROOT_ROW * len(rows) ** 0.5),
            max_leaf_nodes=_LEAVES,
            l2_regularization=1.0,
            early_stopping=False,
            warm_start=True,
            random_state=0,
        )
        # Scikit-learn bins much more slowly when it is given weights.
        weights = rows.weights if np.ptp(rows.weights) else None
        for rounds in range(_ROUNDS_PER_SLICE, _ROUNDS + 1, _ROUNDS_PER_SLICE):
            with self._openmp.limit(limits=1):
                self._model.set_params(max_iter=rounds).fit(columns, rows.classes, weights)
            yield

    def _columns(self, by_row: np.ndarray) -> Floats:
        firsts = np.flatnonzero(np.diff(self._scales.columns, prepend=-1))
        return np.add.reduceat(by_row * self._factors, firsts, axis=1)

    def probabilities(self, by_row: Codes) -> Floats:
        probabilities = np.zeros((len(by_row), self._classes), np.float32)
        with self._openmp.limit(limits=1):
            known = self._model.classes_
            probabilities[:, known] = self._model.predict_proba(self._columns(by_row))[:, : len(known)]
        return probabilities
