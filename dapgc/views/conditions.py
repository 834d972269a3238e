"""Each node as a yes-or-no question in the user's column names and units."""

from dataclasses import dataclass

from dapgc.model import Model
from dapgc.model.graph import Node, Successor
from dapgc.views.folding import Folded, FormulaBuilder
from dapgc.views.formula import decimal_text, margin_text
from dapgc.views.quantities import Quantity, clauses

NO_MARGIN = "(roughly)"


@dataclass(frozen=True)
class Condition:
    """`parts` joined by spaces is the question. It tests one `quantity`, or else has `folded` on its left."""

    node: Node
    parts: tuple[str, ...]
    yes_is_above: bool
    quantity: Quantity | None = None
    folded: Folded | None = None

    @property
    def text(self) -> str:
        return " ".join(self.parts)

    @property
    def caveat(self) -> str:
        """How far the question can be from what the node computes. Empty if they are the same."""
        if self.folded and self.folded.formula.error and not self.folded.bounded:
            return NO_MARGIN
        formula = self.folded.formula if self.folded else self.quantity and self.quantity.formula
        return margin_text(formula) if formula else ""

    @property
    def branches(self) -> list[tuple[Successor, int]]:
        """The successor and its traffic for yes, then for no."""
        pairs = list(zip(self.node.successors, self.node.traffic, strict=True))
        return pairs[::-1] if self.yes_is_above else pairs


def conditions(model: Model) -> list[Condition]:
    builder = FormulaBuilder(model)
    return [condition(model, node, builder) for node in model.graph.nodes]


def condition(model: Model, node: Node, builder: FormulaBuilder) -> Condition:
    quantities = {builder.quantity(step.feature) for step in node.program}
    slots = {slot for quantity in quantities for slot in quantity.inputs}
    if len(slots) == 1 or len(quantities) == 1:
        quantity = Quantity.column(model.schema, *slots) if len(slots) == 1 else quantities.pop()
        found, yes_is_above = clauses(quantity, model.features, node, not model.stream)
        first, *others = found or ["never"]
        return Condition(node, (first, *(f"or {clause}" for clause in others)), yes_is_above, quantity)
    folded = builder.fold(node.program)
    # Counts are whole, so `accumulator < threshold` is `-accumulator >= 1 - threshold`.
    threshold = folded.formula.threshold(node.threshold if folded.sign > 0 else 1 - node.threshold)
    parts = (*folded.formula.parts, f">= {decimal_text(threshold)}")
    return Condition(node, parts, folded.sign > 0, folded=folded)
