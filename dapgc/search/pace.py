"""Foretelling how long a search has left, from the time of its steps. No result depends on it."""

import time
from collections.abc import Callable

from dapgc.options import Progress

# A budget's rows and nodes both grow with it, so its time grows by at most the square.
_MOST_GROWTH = 4
# Before the last sweep the end is out of sight. This is roughly the share of the time that has then passed.
_EARLY_SHARE = 0.2


def seconds_left(started: float, done_since: float, done: float) -> float | None:
    """For work that goes at an even rate. `started` is on the clock of `time.monotonic`."""
    return (time.monotonic() - started) * (1 - done) / done_since if done_since > 0 else None


class Pace:
    def __init__(self, report: Callable[[Progress], None]) -> None:
        self._report, self._done = report, 0.0
        self._start = self._lap = time.monotonic()
        self._laps: list[float] = []

    def restart_laps(self) -> None:
        self._lap, self._laps = time.monotonic(), []

    def lap(self) -> None:
        self._lap, before = time.monotonic(), self._lap
        self._laps.append(self._lap - before)

    def growing_laps(self, count: int, finishing_laps: float) -> float | None:
        """The seconds for `count` more laps that grow as the last did, and some of the final one's length."""
        if len(self._laps) < 2:
            return None
        growth = min(max(self._laps[-1] / (self._laps[-2] + 1e-9), 1), _MOST_GROWTH)
        return self._laps[-1] * (
            sum(growth ** (lap + 1) for lap in range(count)) + finishing_laps * growth**count
        )

    def even_laps(self, count: float) -> float | None:
        return count * sum(self._laps) / len(self._laps) if self._laps else None

    def report(self, stage: str, seconds_left: float | None, score: float | None, size: int | None) -> None:
        spent = time.monotonic() - self._start
        done = (
            _EARLY_SHARE * spent / (spent + 1)
            if seconds_left is None
            else spent / (spent + seconds_left + 1e-9)
        )
        self._done = max(self._done, done)
        self._report(Progress(stage, self._done, score, size, seconds_left))
