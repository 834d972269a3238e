"""A checkpoint for several searches in a row."""

from typing import Any

from msgspec import Struct, defstruct

from dapgc.model import Model
from dapgc.search.checkpoint import Checkpoint, State


class _Attempts(Struct):
    finished: tuple[Model, ...] = ()


class _WithSearch(_Attempts):
    search: Any = None


class AttemptLog(Checkpoint):
    """Keeps in `outer` the models of the `finished` searches, and the state of the one that is running."""

    def __init__(self, outer: Checkpoint) -> None:
        super().__init__()
        self._outer, self._is_first = outer, True
        self.finished = outer.resume(_Attempts()).finished

    def resume(self, start: State) -> State:
        if self._is_first:
            shape: Any = defstruct("Search", [("search", type(start) | None, None)])
            start = self._outer.resume(shape()).search or start
        self.record(start)
        return start

    def record(self, state: object) -> None:
        self._outer.record(_WithSearch(self.finished, state))

    def finish(self, model: Model) -> None:
        self.finished, self._is_first = (*self.finished, model), False
        self.record(None)
