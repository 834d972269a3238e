"""Fast prediction without a C compiler."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from dapgc.errors import DapgcError
from dapgc.lowering import lower, row_probabilities
from dapgc.model import Model
from dapgc.model.interpreter import Trace, trace

if TYPE_CHECKING:
    from dapgc.predictor.flat_graph import FlatGraph

# The interpreter runs about this many instructions in the time that numba takes to load.
_WORTH_COMPILING = 200_000


class Predictor:
    """A model made ready for raw rows: float32, one value for each slot.

    A `brief` predictor, for a process that may see only a few rows, interprets until loading numba pays.
    """

    def __init__(self, model: Model, *, brief: bool = False) -> None:
        self.model = model
        self._graph = lower(model).graph
        self._instructions_left = _WORTH_COMPILING if brief else 0
        self._instructions_per_row = self._graph.longest_path + 5

    def __reduce__(self) -> tuple[type["Predictor"], tuple[Model]]:
        return Predictor, (self.model,)

    def classes(self, rows: NDArray[np.float32]) -> NDArray[np.int32]:
        if self._worth_compiling(rows, 0):
            return self._compiled.classes(rows)
        return np.array([path.leaf.label for path in self._traces(rows)], np.int32)

    def probabilities(self, rows: NDArray[np.float32]) -> NDArray[np.float64]:
        """By row and class, as in emitted code. The predicted class has strictly the most."""
        classes = len(self.model.schema.labels)
        if self._worth_compiling(rows, classes):
            return self._compiled.probabilities(rows)
        shares = [row_probabilities(self._graph, path) for path in self._traces(rows)]
        return np.array(shares, np.float64).reshape(len(rows), classes)

    def _worth_compiling(self, rows: NDArray[np.float32], probabilities: int) -> bool:
        """Each of a row's `probabilities` counts as an instruction."""
        slots = len(self.model.schema.slots)
        if rows.ndim != 2 or rows.shape[1] != slots:
            raise DapgcError(f"the model takes rows of {slots} values, not an array of shape {rows.shape}")
        self._instructions_left -= len(rows) * (self._instructions_per_row + probabilities)
        return self._instructions_left < 0

    def _traces(self, rows: NDArray[np.float32]) -> Iterator[Trace]:
        return (trace(self._graph, self.model.features, self.model.schema, row) for row in rows)

    @cached_property
    def _compiled(self) -> "FlatGraph":
        from dapgc.predictor.flat_graph import FlatGraph

        return FlatGraph(self._graph, self.model)
