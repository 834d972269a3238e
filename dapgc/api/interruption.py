"""Turning Ctrl-C into a request for the best model so far."""

import signal
import threading
from collections.abc import Callable, Iterable
from typing import Any, Self

from dapgc.options import Progress


class Interruption:
    """Inside this block, one of `signals` sets `stop`, and `received` holds its number.

    Give `report` to the training as its `progress`. Until it has seen a model there is nothing to keep, so
    a signal raises KeyboardInterrupt as well.
    """

    def __init__(
        self,
        signals: Iterable[int] = (signal.SIGINT,),
        progress: Callable[[Progress], None] | None = None,
    ) -> None:
        self.stop = threading.Event()
        self.received: int | None = None
        self._signals = signals
        self._progress = progress
        self._has_model = False
        self._earlier: dict[int, Any] = {}

    def report(self, progress: Progress) -> None:
        self._has_model |= progress.score is not None
        if self._progress:
            self._progress(progress)

    def _handle(self, number: int, _frame: object) -> None:
        # A second Ctrl-C must not lose the model that the first is saving.
        if self.received is None:
            self.received = number
            self.stop.set()
        if not self._has_model:
            raise KeyboardInterrupt

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._earlier = {number: signal.signal(number, self._handle) for number in self._signals}
        return self

    def __exit__(self, *_error: object) -> None:
        for number, handler in self._earlier.items():
            # None stands for a handler set outside Python, which cannot be put back.
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
