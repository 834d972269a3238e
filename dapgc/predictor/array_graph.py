"""A graph run in NumPy, which is slower than the compiled loops but has nothing to load."""

import numpy as np
from numpy.typing import NDArray

from dapgc.encoding.codes import encode
from dapgc.lowering.probability import CERTAIN
from dapgc.lowering.probability_arrays import parts_of_routes
from dapgc.model import Model
from dapgc.model.arrays import Positions, Routes, accumulate, route
from dapgc.model.graph import Graph, Program

# Rough nanoseconds: for each of the graph's instructions, and then for each of these things in each row.
_PER_INSTRUCTION = 3000
_PER_FEATURE, _PER_PATH_STEP, _PER_PROBABILITY = 5, 1, 60


class ArrayGraph:
    def __init__(self, graph: Graph, model: Model) -> None:
        self._graph, self._model = graph, model
        self._class_count = len(model.schema.labels)

    def classes(self, rows: NDArray[np.float32]) -> NDArray[np.int32]:
        return self._routes(rows).classes

    def probabilities(self, rows: NDArray[np.float32]) -> NDArray[np.float64]:
        parts = parts_of_routes(self._graph, self._routes(rows), self._class_count)
        return np.divide(parts, CERTAIN, order="C")

    def nanoseconds(self, rows: int, with_probabilities: bool) -> int:
        """An estimate of how long a call takes."""
        graph = self._graph
        per_row = _PER_FEATURE * len(graph.used_features) + _PER_PATH_STEP * graph.longest_path
        per_row += _PER_PROBABILITY * self._class_count if with_probabilities else 0
        return _PER_INSTRUCTION * graph.instructions + rows * per_row

    def _routes(self, rows: NDArray[np.float32]) -> Routes:
        used, model = self._graph.used_features, self._model
        codes = encode(model.schema, [model.features[index] for index in used], rows)
        codes_of = dict(zip(used, codes.astype(np.int16), strict=True))

        def run(program: Program, here: Positions) -> NDArray[np.int16]:
            return accumulate(program, lambda feature: codes_of[feature].take(here))

        return route(self._graph, len(rows), run)
