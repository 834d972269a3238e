"""Fast prediction without a C compiler."""

from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from dapgc.errors import DapgcError
from dapgc.lowering import lower
from dapgc.model import Model
from dapgc.predictor.array_graph import ArrayGraph

if TYPE_CHECKING:
    from dapgc.predictor.flat_graph import FlatGraph

_NUMBA_LOAD_NANOSECONDS = 300_000_000
# A caller who has come back this often will go on, and each call is far quicker once compiled.
_MOST_NUMPY_CALLS = 8


class Predictor:
    """A model made ready for raw rows: float32, one value for each slot.

    A `brief` predictor is for a process that may end soon. It uses NumPy until loading numba would pay.
    """

    # Shared, since a process loads numba only once.
    _numpy_nanoseconds_left = _NUMBA_LOAD_NANOSECONDS

    def __init__(self, model: Model, *, brief: bool = False) -> None:
        self.model = model
        self._graph = lower(model).graph
        self._arrays = ArrayGraph(self._graph, model)
        if not brief:
            Predictor._numpy_nanoseconds_left = 0

    def __reduce__(self) -> tuple["partial[Predictor]", tuple[Model]]:
        return partial(Predictor, brief=True), (self.model,)

    def classes(self, rows: NDArray[np.float32]) -> NDArray[np.int32]:
        return self._runner(rows, with_probabilities=False).classes(rows)

    def probabilities(self, rows: NDArray[np.float32]) -> NDArray[np.float64]:
        """By row and class, as in emitted code. The predicted class has strictly the most."""
        return self._runner(rows, with_probabilities=True).probabilities(rows)

    def _runner(self, rows: NDArray[np.float32], with_probabilities: bool) -> "ArrayGraph | FlatGraph":
        slots = len(self.model.schema.slots)
        if rows.ndim != 2 or rows.shape[1] != slots:
            raise DapgcError(f"the model takes rows of {slots} values, not an array of shape {rows.shape}")
        if Predictor._numpy_nanoseconds_left > 0:
            cost = self._arrays.nanoseconds(len(rows), with_probabilities)
            Predictor._numpy_nanoseconds_left -= max(cost, _NUMBA_LOAD_NANOSECONDS // _MOST_NUMPY_CALLS)
        return self._arrays if Predictor._numpy_nanoseconds_left > 0 else self._compiled

    @cached_property
    def _compiled(self) -> "FlatGraph":
        from dapgc.predictor.flat_graph import FlatGraph

        return FlatGraph(self._graph, self.model)
