"""Fast prediction without a C compiler."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dapgc.errors import DapgcError
from dapgc.lowering import lower, probabilities
from dapgc.model import Model
from dapgc.model.interpreter import trace

# The interpreter runs about this many instructions in the time that numba takes to load.
_WORTH_COMPILING = 200_000


class Predictor:
    """A model made ready for raw rows: float32, one value for each slot.

    A `brief` predictor, for a process that may see only a few rows, interprets until loading numba pays.
    """

    def __init__(self, model: Model, *, brief: bool = False) -> None:
        self.model = model
        self._graph = lower(model).graph
        self.leaves = list(self._graph.leaves())
        self.leaf_classes = np.array([leaf.label for leaf in self.leaves], np.int32)
        self._rows_to_interpret = _WORTH_COMPILING // (self._graph.longest_path + 5) if brief else 0

    def __reduce__(self) -> tuple[type["Predictor"], tuple[Model]]:
        return Predictor, (self.model,)

    @cached_property
    def leaf_probabilities(self) -> NDArray[np.float64]:
        return np.array([probabilities(leaf) for leaf in self.leaves], np.float64)

    def route(self, rows: NDArray[np.float32]) -> NDArray[np.int32]:
        """Where each row ends in `leaves`, which are those of the lowered graph, as in emitted code."""
        slots = len(self.model.schema.slots)
        if rows.ndim != 2 or rows.shape[1] != slots:
            raise DapgcError(f"the model takes rows of {slots} values, not an array of shape {rows.shape}")
        if not self._graph.nodes:
            return np.zeros(len(rows), np.int32)
        self._rows_to_interpret -= len(rows)
        return self._interpret(rows) if self._rows_to_interpret >= 0 else self._compiled(rows)

    def classes(self, rows: NDArray[np.float32]) -> NDArray[np.int32]:
        return self.leaf_classes.take(self.route(rows))

    def probabilities(self, rows: NDArray[np.float32]) -> NDArray[np.float64]:
        return self.leaf_probabilities.take(self.route(rows), axis=0)

    def _interpret(self, rows: NDArray[np.float32]) -> NDArray[np.int32]:
        model = self.model
        number = {id(leaf): index for index, leaf in enumerate(self.leaves)}
        ends = (trace(self._graph, model.features, model.schema, row).leaf for row in rows)
        return np.array([number[id(leaf)] for leaf in ends], np.int32)

    @cached_property
    def _compiled(self) -> Callable[[NDArray[np.float32]], NDArray[np.int32]]:
        from dapgc.predictor.compiled import FlatGraph

        return FlatGraph(self._graph, self.model).route
