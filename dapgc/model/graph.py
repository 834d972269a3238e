"""The Directed Acyclic Program Graph, as frozen values."""

from collections.abc import Iterator, Sequence

from msgspec import Struct, field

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


class ScoreTerm(Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    """What one class's score gains: `base` at a margin of 0, and `slope` more for each step of margin."""

    label: int
    base: int
    slope: int


class Grading(Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    """How a margin moves the class scores behind the probabilities. A step of margin is `1 << shift`."""

    shift: int = 0
    terms: tuple[ScoreTerm, ...] = ()


# A model's hash covers its JSON. Keys that format 1 lacked are left out while they are at their defaults, and
# a default that comes from a factory keeps its key.
class Node(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Sends a row `below` if its accumulator is under `threshold`, else `above`.

    `traffic` counts the training rows that went each way. A graded graph has `gradings` for each way too.
    """

    program: Program
    threshold: int
    below: Successor
    above: Successor
    traffic: tuple[int, int] = field(default_factory=lambda: (0, 0))
    gradings: tuple[Grading, ...] = ()

    @property
    def successors(self) -> tuple[Successor, Successor]:
        return self.below, self.above

    @property
    def programs(self) -> tuple[Program, ...]:
        return (self.program,)


class Bid(Struct, frozen=True, forbid_unknown_fields=True):
    """A weighted sum, which may be empty, plus `offset`. `traffic` counts the training rows that it won."""

    program: Program
    offset: int
    leaf: Leaf
    traffic: int = 0
    grading: Grading = Grading()


class Team(Struct, frozen=True, forbid_unknown_fields=True):
    """A leaf in which some classes bid. The highest bid wins, and the first of those that tie."""

    bids: tuple[Bid, ...]

    @property
    def successors(self) -> tuple[Leaf, ...]:
        return tuple(bid.leaf for bid in self.bids)

    @property
    def programs(self) -> tuple[Program, ...]:
        return tuple(bid.program for bid in self.bids)

    @property
    def traffic(self) -> tuple[int, ...]:
        return tuple(bid.traffic for bid in self.bids)

    @property
    def gradings(self) -> tuple[Grading, ...]:
        return tuple(bid.grading for bid in self.bids)


class Graph(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Nodes ordered so that every edge points forward, and teams, which are numbered on from them.

    The root is vertex 0, or a leaf if there is none. Probabilities come from the gradings on a row's path if
    the graph is `graded`, and otherwise from its leaf's counts.
    """

    root: Successor
    nodes: tuple[Node, ...] = field(default_factory=lambda: ())
    teams: tuple[Team, ...] = ()
    graded: bool = False

    @property
    def vertices(self) -> tuple[Node | Team, ...]:
        return *self.nodes, *self.teams

    @property
    def instructions(self) -> int:
        return sum(map(instructions_at, self.vertices))

    @property
    def longest_path(self) -> int:
        """The most instructions on any path from the root to a leaf."""
        longest = [0] * len(self.vertices)
        for index, vertex in reversed(list(enumerate(self.vertices))):
            onward = max((longest[s] for s in vertex.successors if isinstance(s, int)), default=0)
            longest[index] = instructions_at(vertex) + onward
        return longest[0] if longest else 0

    @property
    def used_features(self) -> list[int]:
        return sorted(
            {step.feature for each in self.vertices for program in each.programs for step in program}
        )

    @property
    def successors(self) -> list[Successor]:
        """Where each edge leads. Edge 2n leaves node n below, edge 2n + 1 above, and then come the bids."""
        return [successor for vertex in self.vertices for successor in vertex.successors]

    def leaves(self) -> Iterator[Leaf]:
        return (end for end in (self.root, *self.successors) if isinstance(end, Leaf))


def vertex_name(graph: Graph, index: int) -> str:
    return f"{'node' if index < len(graph.nodes) else 'team'} {index}"


def instructions_at(vertex: Node | Team) -> int:
    return sum(instruction_count(len(program)) for program in vertex.programs)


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
