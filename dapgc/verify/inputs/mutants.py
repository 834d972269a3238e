"""Picking rows on which a wrong operator would show.

After MIN, MAX or MUL most rows hide what came before, so reaching a node does not test all of its steps.
"""

import numpy as np
from numpy.typing import NDArray

from dapgc.model.arrays import PROGRAM_ARRAYS
from dapgc.model.graph import Node
from dapgc.model.ops import Op, apply


class Mutants:
    """The programs that differ from a node's in one operator, and that no row has told apart from it yet."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.alive = [[op for op in Op if op is not step.op] for step in node.program]

    def expose(self, codes: NDArray[np.int16], rows: NDArray[np.intp]) -> list[int]:
        """A few of `rows` that expose every mutant that any of them does, by its decision where possible."""
        # The true accumulator comes first, and each mutant joins at its step.
        stack = np.zeros((1, len(rows)), np.int16)
        for step, others in zip(self.node.program, self.alive, strict=True):
            operand = codes[step.feature][rows] * step.weight
            joining = [apply(op, PROGRAM_ARRAYS, stack[0], operand) for op in others]
            stack = np.vstack([apply(step.op, PROGRAM_ARRAYS, stack, operand), *joining])
        chosen: set[int] = set()
        hidden = np.ones(len(stack) - 1, bool)
        for results in (stack >= self.node.threshold, stack):
            shows = results[1:] != results[0]
            while (counts := shows[hidden].sum(axis=0)).any():
                chosen.add(int(rows[counts.argmax()]))
                hidden &= ~shows[:, counts.argmax()]
        survives = iter(hidden)
        self.alive = [[op for op in others if next(survives)] for others in self.alive]
        return sorted(chosen)
