"""Compiling a method's loops ahead of its run, so that the wait is off the clock."""

from functools import cache

import numpy as np

from dapgc.model.features import Equals
from dapgc.search.control import Control
from dapgc.search.kernel.accumulate import accumulators, pad
from dapgc.search.kernel.rows import Rows
from dapgc.search.local_search import LocalSearch, constant_solution
from dapgc.search.paper.neutral_walk import NeutralWalk, random_steps
from dapgc.search.problem import Problem
from dapgc.search.scales import Scales
from dapgc.search.tuning import DEFAULT_TUNING

_SIZE = 64


@cache
def warm_up(method: str) -> None:
    """Run on a toy table. The default search seldom walks, so it compiles the walk only when it must."""
    rng = np.random.default_rng(0)
    codes = pad(rng.integers(2, size=(_SIZE, _SIZE), dtype=np.uint8))
    rows = Rows(codes, codes[0].astype(np.int32), np.ones(_SIZE, np.float32))
    if method == "paper":
        walk = NeutralWalk(codes, rows.classes > 0, random_steps(rng, _SIZE, 1), 1, False, 0)
        walk.advance()
        accumulators(codes, walk.steps)
    else:
        scales = Scales.of([Equals(slot, 0) for slot in range(_SIZE)], rows)
        problem = Problem(scales, 2, lambda graph: 1, None, None, Control(), DEFAULT_TUNING)
        LocalSearch(problem, rows, 1, None, 1.0, rng).grow_to(constant_solution(problem, rows), 1, False)
