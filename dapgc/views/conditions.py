"""Each node as a yes-or-no question in the user's column names and units."""

from dataclasses import dataclass

from dapgc.model import Model
from dapgc.model.graph import Node, Successor
from dapgc.views import one_column
from dapgc.views.folding import Folded, FormulaBuilder
from dapgc.views.one_column import decimal_text

NO_MARGIN = "(roughly)"


@dataclass(frozen=True)
class Condition:
    """`parts` joined by spaces is the question. `folded` is its left side, if it has several columns."""

    node: Node
    slots: tuple[int, ...]
    parts: tuple[str, ...]
    yes_is_above: bool
    folded: Folded | None = None

    @property
    def text(self) -> str:
        return " ".join(self.parts)

    @property
    def caveat(self) -> str:
        """How far the question can be from what the node computes. Empty if they are the same."""
        if self.folded is None or not self.folded.formula.error:
            return ""
        return f"(+/- {decimal_text(self.folded.formula.margin)})" if self.folded.bounded else NO_MARGIN

    @property
    def branches(self) -> list[tuple[Successor, int]]:
        """The successor and its traffic for yes, then for no."""
        pairs = list(zip(self.node.successors, self.node.traffic, strict=True))
        return pairs[::-1] if self.yes_is_above else pairs


def conditions(model: Model) -> list[Condition]:
    builder = FormulaBuilder(model)
    return [condition(model, node, builder) for node in model.graph.nodes]


def condition(model: Model, node: Node, builder: FormulaBuilder) -> Condition:
    slots = tuple(dict.fromkeys(model.features[step.feature].slot for step in node.program))
    if len(slots) == 1:
        clauses, yes_is_above = one_column.clauses(model.schema.slots[slots[0]], model.features, node)
        first, *others = clauses or ["never"]
        return Condition(node, slots, (first, *(f"or {clause}" for clause in others)), yes_is_above)
    folded = builder.fold(node.program)
    # Counts are whole, so `accumulator < threshold` is `-accumulator >= 1 - threshold`.
    threshold = folded.formula.threshold(node.threshold if folded.sign > 0 else 1 - node.threshold)
    parts = (*folded.formula.parts, f">= {decimal_text(threshold)}")
    return Condition(node, slots, parts, folded.sign > 0, folded)
