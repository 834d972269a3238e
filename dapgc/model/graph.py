"""The Directed Acyclic Program Graph, as frozen values."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from dapgc.model.features import Feature
from dapgc.model.ops import Interval, Intervals, Op, apply


class Step(Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    """`accumulator = op(accumulator, weight * code)`.

    Only ADD and MINUS have a weight above 1, which stands for repeating them.
    """

    op: Op
    feature: int
    weight: int = 1


# The accumulator starts at 0, so the paper's first instruction, which reads two features, is an ADD step
# and one more.
Program = tuple[Step, ...]


class Leaf(Struct, frozen=True, forbid_unknown_fields=True):
    """An edge that ends in class `label`, with the training weight of each class that took it."""

    label: int
    counts: tuple[float, ...]


Successor = int | Leaf


class Node(Struct, frozen=True, forbid_unknown_fields=True):
    """Sends a row `below` if its accumulator is under `threshold`, else `above`.

    `traffic` counts the training rows that went each way.
    """

    program: Program
    threshold: int
    below: Successor
    above: Successor
    traffic: tuple[int, int] = (0, 0)

    @property
    def successors(self) -> tuple[Successor, Successor]:
        return self.below, self.above


class Graph(Struct, frozen=True, forbid_unknown_fields=True):
    """Nodes ordered so that every edge points forward. The root is node 0, or a leaf if there is none."""

    root: Successor
    nodes: tuple[Node, ...] = ()

    @property
    def instructions(self) -> int:
        return sum(instruction_count(len(node.program)) for node in self.nodes)

    @property
    def longest_path(self) -> int:
        """The most instructions on any path from the root to a leaf."""
        longest = [0] * len(self.nodes)
        for index, node in reversed(list(enumerate(self.nodes))):
            onward = max((longest[s] for s in node.successors if isinstance(s, int)), default=0)
            longest[index] = instruction_count(len(node.program)) + onward
        return longest[0] if longest else 0

    @property
    def used_features(self) -> list[int]:
        return sorted({step.feature for node in self.nodes for step in node.program})

    @property
    def successors(self) -> list[Successor]:
        """Where each edge leads. Edge 2n leaves node n below, and edge 2n + 1 leaves it above."""
        return [successor for node in self.nodes for successor in (node.below, node.above)]

    def leaves(self) -> Iterator[Leaf]:
        return (end for end in (self.root, *self.successors) if isinstance(end, Leaf))


def instruction_count(steps: int) -> int:
    """Instructions as the paper counts them: the first one reads two features."""
    return max(1, steps - 1)


def accumulator_bounds(program: Program, features: Sequence[Feature]) -> list[Interval]:
    """The range of the accumulator before the first step and after each one."""
    math = Intervals()
    bounds = [(0, 0)]
    for step in program:
        low, high = features[step.feature].bounds
        bounds.append(apply(step.op, math, bounds[-1], (low * step.weight, high * step.weight)))
    return bounds
