"""Predictions as lines of CSV."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from dapgc.lowering.probability import CERTAIN
from dapgc.predictor import Predictor

_BYTES_AT_ONCE = 2**22
_LONGEST_SHARE = len(f",{1 / CERTAIN:.15f}")


class LinePrinter:
    """`cells` has each class's label as it is to be written. With `proba`, the probabilities follow it."""

    def __init__(self, predictor: Predictor, cells: Sequence[str], proba: bool) -> None:
        self._predictor, self._proba = predictor, proba
        self._cells = np.array(cells, object)
        self._lines = self._cells + "\n"
        self._at_once = max(1, _BYTES_AT_ONCE // (max(map(len, cells)) + _LONGEST_SHARE * len(cells) * proba))
        # A probability has few possible values, so each is spelled once, when it is first met.
        self._shares, self._is_spelled = np.empty(CERTAIN + 1, object), np.zeros(CERTAIN + 1, bool)

    def lines(self, rows: NDArray[np.float32], places: Sequence[str] = ()) -> Iterator[bytes]:
        """A bounded number at a time. `places` has more cells, with their commas, to follow each label."""
        for start in range(0, len(rows), self._at_once):
            some, more = rows[start : start + self._at_once], places[start : start + self._at_once]
            pieces = self._pieces(some, np.array(more, object))
            yield "".join(pieces.ravel().tolist()).encode(errors="backslashreplace")

    def _pieces(self, rows: NDArray[np.float32], places: NDArray[np.object_]) -> NDArray[np.object_]:
        if not self._proba:
            classes = self._predictor.classes(rows)
            return self._cells.take(classes) + places + "\n" if len(places) else self._lines.take(classes)
        parts = (self._predictor.probabilities(rows) * CERTAIN).astype(np.intp)
        new = np.unique(parts[~self._is_spelled.take(parts)])
        self._shares[new], self._is_spelled[new] = [f",{share!r}" for share in (new / CERTAIN).tolist()], True
        pieces = np.empty((len(rows), len(self._cells) + 2), object)
        pieces[:, 0] = self._cells.take(parts.argmax(axis=1))
        if len(places):
            pieces[:, 0] += places
        pieces[:, 1:-1] = self._shares.take(parts)
        pieces[:, -1] = "\n"
        return pieces
