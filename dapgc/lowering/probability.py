"""Class probabilities: whole parts of 32768, so that every language holds the very same numbers."""

from dapgc.model.graph import Leaf

PROBABILITY_BITS = 15
CERTAIN = 1 << PROBABILITY_BITS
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
    """The probability of each class at a leaf of a lowered graph. Each is exact in float32."""
    return tuple(part / CERTAIN for part in probability_parts(leaf))
