"""Compiling a method's loops ahead of its run, so that the wait is off the clock."""

from dataclasses import replace
from functools import cache

import numpy as np

from dapgc.model.features import Equals
from dapgc.search.control import Control
from dapgc.search.fitting_rows import FittingRows
from dapgc.search.kernel.accumulate import accumulators, pad
from dapgc.search.kernel.rows import Rows
from dapgc.search.local_search import LocalSearch, constant_solution
from dapgc.search.paper.neutral_walk import NeutralWalk, random_steps
from dapgc.search.problem import Problem
from dapgc.search.scales import Scales
from dapgc.search.teacher.trees import Trees
from dapgc.search.tuning import DEFAULT_TUNING

_FEATURES, _ROWS = 4, 64


@cache
def warm_up(method: str) -> None:
    """Run on a toy table."""
    rng = np.random.default_rng(0)
    codes = pad(rng.integers(2, size=(_FEATURES, _ROWS), dtype=np.uint8))
    rows = Rows(codes, codes[0].astype(np.int32), np.ones(_ROWS, np.float32))
    if method == "paper":
        walk = NeutralWalk(codes, rows.classes > 0, random_steps(rng, _FEATURES, 1), 1, False, 0)
        walk.advance()
        accumulators(codes, walk.steps)
        return
    scales = Scales.of([Equals(slot, 0) for slot in range(_FEATURES)], rows)
    tuning = replace(DEFAULT_TUNING, growing_rounds=1, boosting_rounds=1)
    problem = Problem(scales, 2, lambda graph: 1, None, None, Control(), tuning)
    start = constant_solution(problem, rows)
    fitting, trees = FittingRows(problem, rows), Trees(problem)
    fitting.gradings(LocalSearch(fitting, start.graph, 9, 1.0, rng).sized(start, 9, 9, False).graph)
    list(trees.train(rows, rng))
    trees.logits(rows.by_row)
