"""The model as text: readable rules, and the exact integer programs."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from dapgc.model import Model
from dapgc.model.features import Equals, Window
from dapgc.model.graph import Leaf, Node, Successor
from dapgc.model.ops import ONE, Op, apply
from dapgc.model.schema import MISSING
from dapgc.views.conditions import NO_MARGIN, Condition, conditions
from dapgc.views.folding import FormulaBuilder, stand_in, window_ends
from dapgc.views.one_column import equals_text
from dapgc.views.text import aligned, column_name, counted, percent, value_name, wrapped

_MOST_NAMES_IN_A_GROUP = 3


def rules(model: Model) -> str:
    if isinstance(model.graph.root, Leaf):
        return f"Always {_outcome(model, model.graph.root)}."
    found = conditions(model)
    lines = [f"Rules for {column_name(model.schema.target)}. Start at node 0.", ""]
    for index, each in enumerate(found):
        lines += _rule_lines(model, index, each)
    if remarks := list(notes(model, found)):
        lines.append("")
        for note in remarks:
            lines += wrapped(note.split(), start="- ", indent="  ")
    if ranges := range_rows(model, found):
        lines += aligned(ranges)
    return "\n".join(lines)


def _rule_lines(model: Model, index: int, condition: Condition) -> list[str]:
    start = f"node {index}: ".ljust(len(f"node {len(model.graph.nodes) - 1}: "))
    indent = " " * len(start)
    parts = filter(None, (*condition.parts, condition.caveat))
    lines = wrapped(parts, start=f"{start}if ", indent=indent + "   ")
    for word, (successor, rows) in zip(("then", "else"), condition.branches, strict=True):
        lines.append(f"{indent}  {word} {branch_text(model, successor, rows)}")
    return lines


def _outcome(model: Model, successor: Successor) -> str:
    if isinstance(successor, Leaf):
        return f"predict {value_name(model.schema.labels[successor.label])}"
    return f"go to node {successor}"


def branch_text(model: Model, successor: Successor, rows: int) -> str:
    evidence = counted(rows, "row")
    if rows and isinstance(successor, Leaf) and (total := sum(successor.counts)):
        evidence += f", {percent(successor.counts[successor.label] / total)} right"
    return _outcome(model, successor) + f"  [{evidence}]" * _has_traffic(model)


def _has_traffic(model: Model) -> bool:
    return any(model.graph.nodes[0].traffic)


def notes(model: Model, found: list[Condition]) -> Iterator[str]:
    """What a reader must know to follow these particular rules."""
    formulas = [each for each in found if each.folded]
    steps = [step for each in formulas for step in each.node.program]
    in_formulas = [model.features[step.feature] for step in steps]
    alone = [model.features[step.feature] for each in found if not each.folded for step in each.node.program]
    caveats = {each.caveat for each in formulas}
    if found and _has_traffic(model):
        yield "Counts in brackets are training rows."
    if alone:
        yield 'A test of one column is exact. A missing value fails it, unless it says "is missing".'
    if any(isinstance(feature, Equals) for feature in in_formulas):
        yield "In a formula, a test in parentheses counts as 1 if it holds and 0 if not."
    if any("clip(" in each.text for each in formulas):
        yield "clip(x, low, high) is x held between low and high."
    if any(step.op is Op.GREATER for step in steps):
        yield "greater(a, b) is a if a > b, and otherwise -a."
    if caveats - {"", NO_MARGIN}:
        yield "The model rounds, so a formula within its +/- margin of the threshold can go either way."
    if NO_MARGIN in caveats:
        yield f"Rounding can tip greater(a, b) if a is near b, so rules marked {NO_MARGIN} have no margin."
    singled_out = [feature for feature in alone if isinstance(feature, Equals) and feature.value != MISSING]
    if any(model.schema.slots[feature.slot].exponent == 0 for feature in in_formulas + singled_out):
        yield 'In a column of whole numbers, formulas and "is" drop any fraction.'
    if any(isinstance(feature, Window) for feature in in_formulas):
        yield "In a formula, each number is held to the range below, and a missing one has a stand-in:"


def range_rows(model: Model, found: list[Condition]) -> list[tuple[str, ...]]:
    """A table, with its heading, of the range and the stand-in of each number that formulas read."""
    builder = FormulaBuilder(model)
    groups = defaultdict(list)
    for index in sorted({step.feature for each in found if each.folded for step in each.node.program}):
        feature, term = model.features[index], builder.term(index)
        if isinstance(feature, Window):
            groups[*window_ends(model.schema.slots[feature.slot], feature), stand_in(term)].append(term.text)
    rows: list[tuple[str, ...]] = []
    commonest = max(groups, key=lambda figures: len(groups[figures]), default=None)
    rest = []
    if commonest and len(groups[commonest]) > _MOST_NAMES_IN_A_GROUP:
        del groups[commonest]
        rest = [("every other number" if groups else "every number", *commonest)]
    rows += [(name, *figures) for figures, names in groups.items() for name in names]
    return [("", "from", "to", "if missing"), *rows, *rest] if rows or rest else []


def programs(model: Model) -> str:
    """Everything that decides an answer, with no rounding."""
    if isinstance(model.graph.root, Leaf):
        return rules(model)
    names = code_names(model)
    lines = [
        "Start at node 0. Each node starts with acc = 0. Division rounds down, and int() cuts towards zero.",
        "",
        "Codes:",
        *(f"  {line}" for line in code_lines(model, names)),
    ]
    for index, node in enumerate(model.graph.nodes):
        lines += ["", f"node {index}:", *(f"  {line}" for line in program_lines(model, node, names))]
    return "\n".join(lines)


def code_names(model: Model) -> dict[int, str]:
    """A name for the code of each feature in use: its column, with a number if the column has several."""
    by_slot = defaultdict(list)
    for index in model.graph.used_features:
        by_slot[model.features[index].slot].append(index)
    names = {}
    for slot_index, indices in by_slot.items():
        slot = model.schema.slots[slot_index]
        windows = [index for index in indices if isinstance(model.features[index], Window)]
        for index in indices:
            feature = model.features[index]
            if isinstance(feature, Equals):
                names[index] = f"[{equals_text(slot, feature.value)}]"
            else:
                suffix = f" #{windows.index(index) + 1}" if len(windows) > 1 else ""
                names[index] = f"[{column_name(slot.name)}{suffix}]"
    return names


def code_lines(model: Model, names: dict[int, str]) -> list[str]:
    return [f"{name} = {_code_definition(model, index)}" for index, name in names.items()]


def _code_definition(model: Model, index: int) -> str:
    feature = model.features[index]
    if isinstance(feature, Equals):
        return f"{ONE} if so, else 0"
    slot = model.schema.slots[feature.slot]
    scale = f" * 2**{-slot.exponent}" if slot.exponent else ""
    text = f"clip(int({column_name(slot.name)}{scale}), {feature.low}, {feature.high})"
    if feature.low:
        text = f"({text} {'-' if feature.low > 0 else '+'} {abs(feature.low)})"
    text += f" * {feature.multiplier}" * (feature.multiplier > 1)
    text += f" / {1 << feature.shift}" * (feature.shift > 0)
    return f"{text}, or {feature.missing} if missing"


class _Spelling:
    """The operators' primitives as text. A comparison is its pair of sides, the lesser first."""

    add, subtract, negate = "{} + {}".format, "{} - {}".format, "-{}".format
    multiply = f"{{}} * {{}} / {ONE}".format

    def less(self, *sides: str) -> tuple[str, ...]:
        return sides

    def select(self, sides: tuple[str, ...], if_true: str, if_false: str) -> str:
        if {if_true, if_false} == set(sides):
            return f"{'min' if if_true == sides[0] else 'max'}({if_true}, {if_false})"
        return f"{if_true} if {sides[1]} > {sides[0]} else {if_false}"


def program_lines(model: Model, node: Node, names: dict[int, str]) -> list[str]:
    math: Any = _Spelling()
    lines = []
    for step in node.program:
        result = apply(step.op, math, "acc", f"{step.weight} * " * (step.weight > 1) + names[step.feature])
        lines.append(re.sub(r"^acc = acc ([+-])", r"acc \1=", f"acc = {result}"))
    above, below = _outcome(model, node.above), _outcome(model, node.below)
    return [*lines, f"if acc >= {node.threshold} then {above} else {below}"]
