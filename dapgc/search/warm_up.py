"""Compiling a method's loops ahead of its run, so that the wait is announced and off the clock."""

from collections.abc import Callable

import numpy as np

from dapgc.features import Equals
from dapgc.jit import on_compile
from dapgc.search.climb import Climb, first_foothold
from dapgc.search.control import Control
from dapgc.search.kernel import accumulators, pad
from dapgc.search.rows import Rows
from dapgc.search.scales import Scales
from dapgc.search.walk import Walk, random_steps

_FEATURES = 64


def warm_up(method: str, announce: Callable[[], None]) -> None:
    """Run on a toy table. `announce` is called if anything has to be compiled."""
    rng = np.random.default_rng(0)
    codes = pad(rng.integers(2, size=(_FEATURES, 64), dtype=np.uint8))
    rows = Rows(codes, codes[0].astype(np.int32), np.ones(64, np.float32))
    with on_compile(announce):
        if method == "paper":
            walk = Walk(codes, rows.classes > 0, random_steps(rng, _FEATURES, 1), 1, False, 0)
            walk.advance()
            accumulators(codes, walk.steps)
        else:
            scales = Scales.of([Equals(slot, 0) for slot in range(_FEATURES)], rows)
            climb = Climb(rows, scales, 0.0, lambda graph: 1, None, Control(), rng)
            climb.towards(first_foothold(rows, 2, climb.measure), 1, 1)
