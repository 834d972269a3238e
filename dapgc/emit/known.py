"""Rows with known answers, for self-tests."""

from collections.abc import Sequence

from dapgc.lowering.plan import Plan
from dapgc.model.interpreter import Trace

# A raw value for each slot, and the class that the row must get.
KnownAnswer = tuple[Sequence[float], int]


def slots_read(plan: Plan, *traces: Trace) -> list[int]:
    """The slots on these paths through the plan. A self-test need store no others."""
    nodes, features = plan.graph.nodes, plan.model.features
    programs = (nodes[visit.node].program for trace in traces for visit in trace.visits)
    return sorted({slot for program in programs for step in program for slot in features[step.feature].slots})
