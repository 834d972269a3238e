"""The stretch of a log that the report plots."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dapgc.model import Model
from dapgc.model.arrays import Positions
from dapgc.views.importance import channel_importance

_MOST_WINDOWS, _MOST_CHANNELS, _MOST_POINTS = 48, 8, 800


class LogExcerpt(NamedTuple):
    """Places are rows of the `file`, from 1. A channel has its lowest and highest sample from each of `rows`.

    Recordings begin at `starts`. `true` and `predicted` are the classes of the windows that end at `ends`.
    """

    file: str | None
    rows: Positions
    channels: dict[str, tuple[NDArray, NDArray]]
    starts: Positions
    ends: Positions
    true: NDArray
    predicted: NDArray


class ExcerptPicker:
    """Keeps the `best` so far: with the most classes, then with a mistake, then with the most windows."""

    def __init__(self, model: Model) -> None:
        assert model.stream
        self._stream, self._slots = model.stream, list(channel_importance(model))[:_MOST_CHANNELS]
        self._rank = 0, False, 0
        self.best: LogExcerpt | None = None

    def add(
        self,
        samples: NDArray[np.float32],
        place: tuple[str | None, int],
        starts: Positions,
        ends: Positions,
        classes: NDArray,
    ) -> None:
        """`place` is the samples' file and the rows before them. `classes` is the true and the predicted."""
        for first in range(0, len(ends), _MOST_WINDOWS):
            true, predicted = classes[:, first : first + _MOST_WINDOWS]
            rank = len(set(true.tolist())), bool((true != predicted).any()), len(true)
            if rank <= self._rank:
                continue
            own, (file, before) = ends[first : first + _MOST_WINDOWS], place
            begin, stop = max(own[0] + 1 - self._stream.window, 0), own[-1] + 1
            rows = np.arange(begin, stop, -((begin - stop) // _MOST_POINTS))
            shown = samples[:stop, self._slots]
            shown[np.isinf(shown)] = np.nan
            lows, highs = np.fmin.reduceat(shown, rows).T, np.fmax.reduceat(shown, rows).T
            names = [self._stream.slots[slot].name for slot in self._slots]
            channels = dict(zip(names, zip(lows, highs, strict=True), strict=True))
            inner = np.intersect1d(starts, rows[0] + np.arange(1, stop - begin))[: 2 * _MOST_WINDOWS]
            rows, inner, own = (each + before + 1 for each in (rows, inner, own))
            self._rank, self.best = rank, LogExcerpt(file, rows, channels, inner, own, true, predicted)
