"""Boosted trees, as a member of a teacher."""

from collections.abc import Iterator

import numpy as np
from threadpoolctl import ThreadpoolController

from dapgc.model.ops import MAX_CODE
from dapgc.search.kernel.accumulate import Codes
from dapgc.search.kernel.rows import Rows
from dapgc.search.loss.soft_routing import Floats
from dapgc.search.problem import Problem

_ROUNDS_PER_SLICE = 40


class Trees:
    """Reads one number for each column, since one-hot codes would multiply the work."""

    def __init__(self, problem: Problem) -> None:
        self._scales, self._classes, self._tuning = problem.scales, problem.classes, problem.tuning

    @staticmethod
    def are_affordable(problem: Problem, rows: Rows) -> bool:
        tuning, trees = problem.tuning, problem.classes if problem.classes > 2 else 1
        (fewest, most), (per_tree, per_column) = tuning.tree_row_range, tuning.tree_overhead_cells
        cells = (min(len(rows), most) + per_column) * problem.scales.column_count + per_tree
        return len(rows) >= fewest and trees * cells <= tuning.most_cells_per_round

    def train(self, rows: Rows, rng: np.random.Generator) -> Iterator[None]:
        from sklearn.ensemble import HistGradientBoostingClassifier

        self._openmp = ThreadpoolController().select(user_api="openmp")
        rows, scales, tuning = rows.thin(self._tuning.tree_row_range[1], rng), self._scales, self._tuning
        codes = rows.by_row[: len(rows)].astype(np.float32)
        # Categories are ordered by how often they go with the commonest class, above any sum of windows.
        commonest = (rows.classes == np.bincount(rows.classes).argmax()).astype(np.float32)
        rates = (commonest @ codes + MAX_CODE * commonest.mean()) / (codes.sum(axis=0) + MAX_CODE)
        self._factors = np.where(scales.one_hot, 16 * (1 + rates), 1).astype(np.float32)
        self._factors[scales.redundant] = 0  # They would scramble a number's order.
        columns = self._columns(codes)
        self._model = HistGradientBoostingClassifier(
            learning_rate=min(
                tuning.most_boosting_rate, tuning.boosting_rate_per_root_row * len(rows) ** 0.5
            ),
            max_leaf_nodes=tuning.tree_leaves,
            l2_regularization=tuning.tree_ridge,
            early_stopping=False,
            warm_start=True,
            random_state=0,
        )
        # Scikit-learn bins much more slowly when it is given weights.
        weights = rows.weights if np.ptp(rows.weights) else None
        for rounds in reversed(range(tuning.boosting_rounds, 0, -_ROUNDS_PER_SLICE)):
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
