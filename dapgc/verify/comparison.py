"""Comparing what an implementation answered with what it should have, and blaming a node or a bid."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from dapgc.model.graph import vertex_name
from dapgc.model.schema import Kind
from dapgc.verify.cases import NO_VISIT, Cases, unpack_visit
from dapgc.verify.decisions import bid_name
from dapgc.verify.verdict import Check, Failure

# The class of a row on which the code crashed, raised or was never reached.
NO_ANSWER = -(2**31)

Finding = tuple[str, int | None]


class Comparison:
    """Adds one batch to a check. The first failure is kept, so traces, which say most, go first."""

    def __init__(self, check: Check, count: int, edited_nodes: Sequence[int]) -> None:
        self.check, self.edited_nodes = check, edited_nodes
        self.differs = np.zeros(count, bool)
        check.rows += count

    def traces(self, entry: str, cases: Cases, got: NDArray) -> None:
        wrong = (got != cases.traces).any(axis=1)
        self.add(entry, cases, wrong, lambda row: describe_trace(cases, row, got[row]))

    def classes(self, entry: str, cases: Cases, got: NDArray) -> None:
        labels = cases.model.schema.labels

        def describe(row: int) -> str:
            answer = repr(labels[got[row]]) if 0 <= got[row] < len(labels) else f"class {got[row]}"
            gave = "failed to answer" if got[row] == NO_ANSWER else f"gave {answer}"
            bids = _describe_bids(cases, row, [cases.classes[row], got[row]])
            return f"{gave} where the interpreter gives {labels[cases.classes[row]]!r}{bids}"

        wrong = got != cases.classes
        self.add(entry, cases, wrong, lambda row: self._with_suspect(describe(row), cases, wrong, row))

    def probabilities(self, entry: str, cases: Cases, got: NDArray) -> None:
        wrong = (got != cases.probabilities).any(axis=1)
        self.add(entry, cases, wrong, lambda row: self.describe_probabilities(cases, wrong, row, got[row]))

    def describe_probabilities(self, cases: Cases, wrong: NDArray, row: int, got: NDArray) -> Finding:
        """One wrong score moves every probability, and its own the most."""
        expected, labels = cases.probabilities[row], cases.model.schema.labels
        errors = np.nan_to_num(abs(got - expected), nan=np.inf)
        # The predicted class may lose just what one other gains, and then that other is the likelier cause.
        errors[cases.classes[row]] *= 0.99
        index = int(errors.argmax())
        message = f"gave {labels[index]!r} probability {float(got[index])}, not {float(expected[index])}"
        if cases.plan.graph.graded:
            scores = cases.lowered.class_scores(cases.plan.graph, len(labels))[:, row]
            message += f", for a score of {scores[index]} where the highest is {scores.max()}"
        return self._with_suspect(message, cases, wrong, row)

    def add(self, entry: str, cases: Cases, wrong: NDArray, describe: Callable[[int], Finding]) -> None:
        self.check.differences += int((wrong & ~self.differs).sum())
        self.differs |= wrong
        if wrong.any() and self.check.failure is None:
            row, slots = int(wrong.argmax()), cases.model.schema.slots
            inputs = {slots[slot].name: _spell(cases, row, slot) for slot in cases.model.used_slots}
            self.check.failure = Failure(entry, *describe(row), cases.source, cases.first + row + 1, inputs)

    def _with_suspect(self, message: str, cases: Cases, wrong: NDArray[np.bool_], row: int) -> Finding:
        """Without a trace, blame an edited vertex on the row's path, or else the likeliest one.

        A faulty vertex is on the path of every failing row. Of such vertices, the least visited says most.
        """
        rows, nodes, _ = cases.lowered.visits.T
        # A team counts once for a row, whatever its number of bids.
        arrives = (np.diff(rows, prepend=-1) != 0) | (np.diff(nodes, prepend=-1) != 0)
        rows, nodes = rows[arrives], nodes[arrives]
        path = nodes[rows == row][::-1]
        if not len(path):
            return message, None
        origins = np.array(cases.plan.origin)[path]
        failing, visiting = np.bincount(nodes, wrong[rows])[path], np.bincount(nodes)[path]
        suspect = int(origins[np.lexsort((visiting, -failing, ~np.isin(origins, self.edited_nodes)))[0]])
        blame = "the row visits edited" if suspect in self.edited_nodes else "the likeliest cause is"
        return f"{message}; {blame} {vertex_name(cases.model.graph, suspect)}", suspect


def _spell(cases: Cases, row: int, index: int) -> str:
    if cases.given is not None:
        return repr(cases.given.item(row, index))
    slot, value = cases.model.schema.slots[index], cases.rows[row, index]
    if slot.kind is Kind.CATEGORY and 0 <= value < len(slot.categories) and value.is_integer():
        return repr(slot.categories[int(value)])
    return str(value).removesuffix(".0") if value else str(value)


def _describe_bids(cases: Cases, row: int, classes: list[int]) -> str:
    """What these classes should bid, if the row ends at a team that has them all."""
    graph, visits = cases.model.graph, cases.original.visits
    visits = visits[(visits[:, 0] == row) & (visits[:, 1] >= len(graph.nodes))]
    leaves = graph.teams[visits[0, 1] - len(graph.nodes)].successors if len(visits) else ()
    bids = {leaf.label: bid for leaf, bid in zip(leaves, visits[:, 2].tolist(), strict=True)}
    right, wrong = map(bids.get, classes)
    return "" if right is None or wrong is None else f", by a bid of {right} to {wrong}"


def describe_trace(cases: Cases, row: int, got: NDArray) -> Finding:
    """The first place at which a packed trace leaves the plan's."""
    expected, origin, model = cases.traces[row], cases.plan.origin, cases.model
    place = int((got != expected).argmax())
    (node, accumulator), (got_node, got_accumulator) = (unpack_visit(int(t[place])) for t in (expected, got))
    if expected[place] != NO_VISIT and node == got_node:
        if origin[node] < len(model.graph.nodes):
            return f"node {origin[node]} has accumulator {got_accumulator}, not {accumulator}", origin[node]
        bid = bid_name(model, origin[node], int((expected[:place] >> 16 == node).sum()))
        return f"{bid} is {got_accumulator}, not {accumulator}", origin[node]
    if place == 0:
        return "the trace does not start at the root", origin[0] if origin else None
    node, accumulator = unpack_visit(int(expected[place - 1]))
    if origin[node] < len(model.graph.nodes):
        return f"node {origin[node]} went the wrong way with accumulator {accumulator}", origin[node]
    fault = "goes on after its last bid" if expected[place] == NO_VISIT else "stops before its last bid"
    return f"team {origin[node]} {fault}", origin[node]
