"""Classes and probabilities from a walk, as docs/format.md defines them, to be translated.

It keeps to the Python of signals.py, but its integers all have 32 bits. The names in capitals are a model's
tables, which the emitter prints.
"""

from typing import Any

from dapgc.runtime.signals import larger, smaller

Scores = Any

# By leaf: its class, and in a graph that is not graded the parts of each class.
LEAF_CLASSES: Any
PARTS: Any
# By edge: the shift of its margin, and its first term. By term: its class, base and slope.
SHIFTS: Any
FIRST_TERMS: Any
TERM_CLASSES: Any
BASES: Any
SLOPES: Any


def class_at(leaf: int) -> int:
    return LEAF_CLASSES[leaf]


def look_up(parts: Scores, count: int, leaf: int) -> None:
    for i in range(count):
        parts[i] = PARTS[leaf * count + i]


def grade(scores: Scores, edge: int, margin: int) -> None:
    steps: int = smaller(margin >> SHIFTS[edge], 255)
    for i in range(FIRST_TERMS[edge], FIRST_TERMS[edge + 1]):
        label: int = TERM_CLASSES[i]
        scores[label] = scores[label] + 16 * BASES[i] + SLOPES[i] * steps


def softmax(scores: Scores, count: int, leaf: int) -> None:
    """Turns scores into parts of 32,768, with the leaf's class raised to the top."""
    own: int = class_at(leaf)
    for i in range(count):
        scores[own] = larger(scores[own], scores[i])
    top: int = scores[own]
    total: int = 0
    for i in range(count):
        gap: int = smaller((top - scores[i]) >> 4, 4096)
        fraction: int = gap & 255
        scores[i] = (32768 - ((fraction * (22016 - 22 * fraction)) >> 8)) >> (gap >> 8)
        total += scores[i]
    scale: int = ((32767 - count) << 16) // total
    given: int = 0
    for i in range(count):
        scores[i] = 1 + ((scores[i] * scale) >> 16)
        given += scores[i]
    scores[own] = scores[own] + 32768 - given
