"""Compiling a method's loops ahead of its run, so that the wait is off the clock."""

from dataclasses import replace
from functools import cache

import numpy as np

from dapgc.jit import without_garbage_collection
from dapgc.model.features import Window
from dapgc.search.control import Control
from dapgc.search.fitting_rows import FittingRows
from dapgc.search.kernel.accumulate import accumulators, pad
from dapgc.search.kernel.rows import Rows
from dapgc.search.local_search import LocalSearch, constant_solution
from dapgc.search.paper.neutral_walk import NeutralWalk, random_steps
from dapgc.search.problem import Problem
from dapgc.search.scales import Scales
from dapgc.search.teacher.kernel_ridge import KernelRidge
from dapgc.search.teacher.network import Network
from dapgc.search.teacher.synthetic_rows import Synthesiser
from dapgc.search.teacher.trees import Trees
from dapgc.search.tuning import DEFAULT_TUNING

_FEATURES, _ROWS = 4, 64


@cache
@without_garbage_collection()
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
    scales = Scales.of([Window(slot, 0, 1, 1, 0, 0) for slot in range(_FEATURES)], rows)
    tuning = replace(DEFAULT_TUNING, growing_rounds=1, boosting_rounds=1)
    problem = Problem(scales, 2, lambda graph: 1, None, None, Control(), tuning)
    start = constant_solution(problem, rows)
    fitting, network, every = FittingRows(problem, rows), Network(problem), np.arange(_ROWS)
    fitting.gradings(LocalSearch(fitting, start.graph, 9, 1.0, rng).sized(start, 9, 9, False).graph)
    Synthesiser(scales, rows, tuning).near(every, every, np.array([every, every]), rng)
    network.train(rows, 1, rng)
    for member in Trees(problem), KernelRidge(problem):
        list(member.train(rows, rng))
        member.logits(rows.by_row)
