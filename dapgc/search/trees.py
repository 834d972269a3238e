"""Boosted trees. They only ever label rows for the search, and are then thrown away."""

from collections.abc import Iterator

import numpy as np
from threadpoolctl import ThreadpoolController

from dapgc.ops import MAX_CODE
from dapgc.search.kernel import Codes
from dapgc.search.routing import Floats
from dapgc.search.rows import Rows
from dapgc.search.scales import Scales

_ROUNDS = 80
_ROUNDS_PER_SLICE = 40
_LEAVES = 8
_MOST_ROWS = 50_000
_CELLS_OF_OVERHEAD_PER_TREE = 300_000
_MOST_CELLS_PER_ROUND = 2_000_000
_FEWEST_ROWS = 100


class Trees:
    """Reads one number for each column, since one-hot codes would multiply the work."""

    def __init__(self, scales: Scales, classes: int) -> None:
        self._scales, self._classes = scales, classes

    def are_affordable(self, rows: Rows) -> bool:
        cells = min(len(rows), _MOST_ROWS) * self._scales.column_count + _CELLS_OF_OVERHEAD_PER_TREE
        trees = self._classes if self._classes > 2 else 1
        return len(rows) >= _FEWEST_ROWS and trees * cells <= _MOST_CELLS_PER_ROUND

    def train(self, rows: Rows, rng: np.random.Generator) -> Iterator[None]:
        from sklearn.ensemble import HistGradientBoostingClassifier

        self._openmp = ThreadpoolController().select(user_api="openmp")
        rows, scales = rows.thin(_MOST_ROWS, rng), self._scales
        codes = rows.by_row[: len(rows)].astype(np.float32)
        # Categories are ordered by how often they go with the commonest class.
        commonest = (rows.classes == np.bincount(rows.classes).argmax()).astype(np.float32)
        rates = (commonest @ codes + MAX_CODE * commonest.mean()) / (codes.sum(axis=0) + MAX_CODE)
        self._projection = np.zeros((len(rates), scales.column_count), np.float32)
        self._projection[np.arange(len(rates)), scales.columns] = np.where(scales.one_hot, 16 * (1 + rates), 1)
        self._model = HistGradientBoostingClassifier(
            learning_rate=0.2 if len(rows) > 2000 else 0.06, max_leaf_nodes=_LEAVES, l2_regularization=1.0, early_stopping=False, warm_start=True, random_state=0
        )
        # Scikit-learn bins much more slowly when it is given weights.
        weights = rows.weights if np.ptp(rows.weights) else None
        for rounds in range(_ROUNDS_PER_SLICE, _ROUNDS + 1, _ROUNDS_PER_SLICE):
            with self._openmp.limit(limits=1):
                self._model.set_params(max_iter=rounds).fit(self._columns(codes), rows.classes, weights)
            yield

    def _columns(self, codes: np.ndarray) -> Floats:
        return codes @ self._projection

    def chances(self, by_row: Codes) -> Floats:
        chances = np.zeros((len(by_row), self._classes), np.float32)
        with self._openmp.limit(limits=1):
            chances[:, self._model.classes_] = self._model.predict_proba(self._columns(by_row))
        return chances
