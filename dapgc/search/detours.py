"""What the loss would do if an edge led somewhere else."""

from dataclasses import dataclass

import numpy as np
from numba import float32, uint64
from numpy.typing import NDArray

from dapgc.jit import jit
from dapgc.search.control import Control
from dapgc.search.routing import CERTAIN, Chances, Floats, Routing, row_jobs
from dapgc.search.sketch import Sketch

_TILE = 64
_LEAST_FLOW = CERTAIN // 10


@dataclass(frozen=True)
class Detours:
    """By (edge, place): the loss that a detour saves on the rows it helps, and adds on those it hurts."""

    helps: Floats
    hurts: Floats


def detours(sketch: Sketch, routing: Routing, control: Control, thinning: int = 1) -> Detours:
    """With `thinning`, from only one in that many rows."""
    targets, places = np.array(sketch.edge_targets), len(routing.value)
    bend = np.float32(routing.bend)

    def job(span: tuple[int, int]) -> Floats:
        table, tile = np.zeros((len(targets), 2, places), np.float32), np.empty((_TILE, places), np.float32)
        _tabulate(
            routing.value,
            routing.flow,
            routing.success,
            routing.weights,
            bend,
            targets,
            *span,
            _TILE * thinning,
            tile,
            table,
        )
        return table

    total = np.sum(control.map(job, row_jobs(len(routing.success))), axis=0)
    return Detours(total[:, 0], total[:, 0] - total[:, 1])


@jit(fastmath=True)
def _tabulate(
    value: Chances,
    flow: Chances,
    success: Floats,
    weights: Floats,
    bend: np.float32,
    targets: NDArray[np.int64],
    start: int,
    stop: int,
    step: int,
    tile: Floats,
    table: Floats,
) -> None:
    one, places = float32(1), value.shape[0]
    for first in range(start, stop, step):
        for place in range(places):
            for row in range(_TILE):
                tile[row, place] = value[place, uint64(first + row)]
        for edge in range(targets.shape[0]):
            for row in range(_TILE):
                at = uint64(first + row)
                if flow[edge, at] < _LEAST_FLOW:
                    continue
                share, own = float32(flow[edge, at]) * float32(1 / CERTAIN**2), tile[row, targets[edge]]
                bent = one + bend * success[at]
                scale = weights[at] * (one + bend) / bent
                for place in range(places):
                    rise = share * (tile[row, place] - own)
                    saving = scale * rise / (bent + bend * rise)
                    table[edge, 0, place] += saving if saving > 0 else float32(0)
                    table[edge, 1, place] += saving
