"""Class probabilities: whole parts of 32768, so that every language holds the very same numbers."""

from typing import Any

from dapgc.model.graph import Graph, Leaf
from dapgc.model.interpreter import Trace, class_scores
from dapgc.model.scores import BASE_SHIFT

PROBABILITY_BITS = 15
CERTAIN = 1 << PROBABILITY_BITS
# In 256ths of a doubling. A class further behind than this has odds of 0.
MAX_GAP = 16 << 8
# Imagined rows, spread over the classes. A leaf was fitted to its own rows, so they flatter it.
_DOUBT = 2.0


def probability_parts(leaf: Leaf) -> tuple[int, ...]:
    """Positive parts that add up to CERTAIN. The leaf's own class has strictly the most."""
    classes = len(leaf.counts)
    weights = [count + _DOUBT / classes for count in leaf.counts]
    weights[leaf.label] = max(weights)
    total = sum(weights)
    # One part for each class and one to break a tie are set aside. What rounding leaves goes to the winner.
    parts = [1 + int(weight / total * (CERTAIN - classes - 1)) for weight in weights]
    parts[leaf.label] += CERTAIN - sum(parts)
    return tuple(parts)


def probabilities(leaf: Leaf) -> tuple[float, ...]:
    """By the counts at a leaf of a lowered graph that is not graded. Each is exact in float32."""
    return tuple(part / CERTAIN for part in probability_parts(leaf))


def odds(gap: Any) -> Any:
    """About CERTAIN * 2**(-gap / 256), for a gap of at most MAX_GAP. It takes integers or arrays of them."""
    fraction = gap & 255
    return CERTAIN - (fraction * (22016 - 22 * fraction) >> 8) >> (gap >> 8)


def graded_parts(scores: list[int], label: int) -> tuple[int, ...]:
    """A softmax in integers, with the predicted class raised to the top. It divides only once."""
    top = max(scores)
    weights = [odds(min(top - score >> BASE_SHIFT, MAX_GAP)) for score in scores]
    weights[label] = CERTAIN
    scale = (CERTAIN - len(scores) - 1 << 16) // sum(weights)
    parts = [1 + (weight * scale >> 16) for weight in weights]
    parts[label] += CERTAIN - sum(parts)
    return tuple(parts)


def row_probabilities(graph: Graph, path: Trace) -> tuple[float, ...]:
    """The probability of each class for a row, by its path through a lowered graph."""
    if not graph.graded:
        return probabilities(path.leaf)
    return tuple(part / CERTAIN for part in graded_parts(class_scores(graph, path), path.leaf.label))
