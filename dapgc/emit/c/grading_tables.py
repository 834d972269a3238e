"""The tables behind the probabilities: of gradings or, in a graph without them, of leaves."""

from itertools import accumulate
from typing import Any

from dapgc.emit.c.pieces import in_pieces
from dapgc.lowering.plan import Plan
from dapgc.lowering.probability import probability_parts
from dapgc.model.graph import Grading

# The most scores on the stack at once.
_MAX_BLOCK = 32
# A term's first number has its shift in so many low bits, and its class above them.
_SHIFT_BITS = 4
_TERM_NUMBERS = 3


def grading_tables(plan: Plan) -> dict[str, Any]:
    """Terms are listed in groups: one for each way out of each node, then one for each block of each team."""
    classes = len(plan.model.schema.labels)
    block = min(classes, _MAX_BLOCK)
    blocks = -(-classes // block)
    groups = [_terms(grading) for node in plan.nodes for grading in node.gradings]
    for team in plan.teams:
        by_block: list[list[int]] = [[] for _ in range(blocks)]
        for bid in team.bids:
            by_block[plan.leaves[bid.leaf].label // block] += _terms(bid.grading)
        groups += by_block
    numbers = [number for group in groups for number in group]
    starts = list(accumulate(map(len, groups), initial=0))
    is_long = max(len(numbers), len(starts)) >= 2**16
    return {
        "block": block,
        "class_blocks": blocks,
        "depth": _most_nodes_on_a_path(plan),
        # C has no empty arrays.
        "terms": in_pieces(numbers or [0] * _TERM_NUMBERS, 2),
        "group_starts": in_pieces(starts, 4 if is_long else 2),
        "long_terms": is_long,
        "SHIFT_BITS": _SHIFT_BITS,
    }


def leaf_tables(plan: Plan) -> dict[str, Any]:
    """No two leaves of a vertex have one class, so a leaf's key is made of those two."""
    classes = len(plan.model.schema.labels)
    places = [node.place for node in plan.nodes for edge in (node.below, node.above) if edge.is_leaf]
    places += [team.place for team in plan.teams for _ in team.bids]
    keys = [place * classes + leaf.label for place, leaf in zip(places or [0], plan.leaves, strict=True)]
    return {
        "class_blocks": 0,
        "leaf_keys": in_pieces(keys, 4),
        "parts": in_pieces([part for leaf in plan.leaves for part in probability_parts(leaf)], 2),
    }


def _terms(grading: Grading) -> list[int]:
    shift, terms = grading.shift, grading.terms
    return [number for t in terms for number in (t.label << _SHIFT_BITS | shift, t.base, t.slope)]


def _most_nodes_on_a_path(plan: Plan) -> int:
    onward = [0] * len(plan.vertices)
    for node in reversed(plan.nodes):
        onward[node.place] = 1 + max(0 if e.is_leaf else onward[e.to] for e in (node.below, node.above))
    return onward[0]
