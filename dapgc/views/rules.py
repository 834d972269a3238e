"""The model as text: readable rules, and the exact integer programs."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from dapgc.model import Model
from dapgc.model.graph import Bid, Leaf, Node, Program, Successor, vertex_name
from dapgc.model.ops import LINEAR_OPS, ONE, Op, apply
from dapgc.model.schema import MAX_INTEGER, MISSING
from dapgc.views.bids import HIGHEST_WINS, BidFormula, team_formulas
from dapgc.views.conditions import NO_MARGIN, Condition, conditions
from dapgc.views.folding import FormulaBuilder, range_ends, stand_in
from dapgc.views.formula import float32_text
from dapgc.views.legend import legend, legend_lines, row_noun
from dapgc.views.quantities import Quantity, described, tested_value
from dapgc.views.text import aligned, column_name, percent, value_name, wrapped
from dapgc.wording import counted

_MOST_NAMES_IN_A_GROUP = 3


def rules(model: Model) -> str:
    if isinstance(model.graph.root, Leaf):
        return f"Always {_outcome(model, model.graph.root)}."
    found, teams = conditions(model), team_formulas(model)
    lines = [f"Rules for {column_name(model.schema.target)}. Start at {vertex_name(model.graph, 0)}.", ""]
    for index, each in enumerate(found):
        lines += _rule_lines(model, index, each)
    for index, formulas in teams.items():
        lines += _team_lines(model, index, formulas)
    if remarks := list(notes(model, found, teams)):
        lines.append("")
        for note in remarks:
            lines += wrapped(note.split(), start="- ", indent="  ")
    if ranges := range_rows(model, found):
        lines += aligned(ranges)
    return _with_legend(model, lines)


def _with_legend(model: Model, lines: list[str]) -> str:
    return "\n".join([*lines, "", *legend_lines(legend(model))] if model.stream else lines)


def _title(model: Model, index: int) -> str:
    last = len(model.graph.nodes) + len(model.graph.teams) - 1
    return f"{vertex_name(model.graph, index)}: ".ljust(len(f"node {last}: "))


def _rule_lines(model: Model, index: int, condition: Condition) -> list[str]:
    start = _title(model, index)
    indent = " " * len(start)
    parts = filter(None, (*condition.parts, condition.caveat))
    lines = wrapped(parts, start=f"{start}if ", indent=indent + "   ")
    for word, (successor, rows) in zip(("then", "else"), condition.branches, strict=True):
        lines.append(f"{indent}  {word} {branch_text(model, successor, rows)}")
    return lines


def _team_lines(model: Model, index: int, formulas: list[BidFormula]) -> list[str]:
    lines = [_title(model, index) + HIGHEST_WINS]
    indent = " " * (len(_title(model, index)) + 2)
    for bid, parts, caveat in formulas:
        ending = filter(None, (caveat, evidence(model, bid.leaf, bid.traffic)))
        lines += wrapped([*parts, *ending], start=f"{indent}{bidder(model, bid)} ", indent=indent + "    ")
    return lines


def bidder(model: Model, bid: Bid) -> str:
    return f"{value_name(model.schema.labels[bid.leaf.label])} bids"


def _outcome(model: Model, successor: Successor) -> str:
    if isinstance(successor, Leaf):
        return f"predict {value_name(model.schema.labels[successor.label])}"
    return f"go to {vertex_name(model.graph, successor)}"


def branch_text(model: Model, successor: Successor, rows: int) -> str:
    return f"{_outcome(model, successor)}  {evidence(model, successor, rows)}".rstrip()


def evidence(model: Model, successor: Successor, rows: int) -> str:
    text = counted(rows, row_noun(model))
    if rows and isinstance(successor, Leaf) and (total := sum(successor.counts)):
        text += f", {percent(successor.counts[successor.label] / total)} right"
    return f"[{text}]" if rows or _has_traffic(model) else ""


def _has_traffic(model: Model) -> bool:
    return any(any(root.traffic) for root in model.graph.vertices[:1])


def _formula_features(model: Model, found: list[Condition]) -> list[int]:
    programs = [each.node.program for each in found if each.folded]
    programs += [program for team in model.graph.teams for program in team.programs]
    return sorted({step.feature for program in programs for step in program})


def notes(model: Model, found: list[Condition], teams: dict[int, list[BidFormula]]) -> Iterator[str]:
    """What a reader must know to follow these particular rules."""
    formulas = [each for each in found if each.folded]
    steps = [step for each in formulas for step in each.node.program]
    bids = [bid for team in teams.values() for bid in team]
    in_formulas = [model.features[index] for index in _formula_features(model, found)]
    alone = [model.features[step.feature] for each in found if not each.folded for step in each.node.program]
    quantities = (Quantity.of(model.schema, model.features[index]) for index in model.graph.used_features)
    derived = [each for each in dict.fromkeys(quantities) if each.is_derived]
    caveats = {each.caveat for each in found}
    if _has_traffic(model):
        yield f"Counts in brackets are training {row_noun(model)}s" + (
            ": for a bid, those that it won." if bids else "."
        )
    if bids:
        yield "A team predicts the class with the highest bid, and the first listed of those that tie."
    if any(bid.caveat for bid in bids):
        yield "The model rounds, so a bid can be off by its +/- margin, and two that close can swap places."
    if any(each.quantity and not each.quantity.is_derived for each in found):
        of_column = 'A test of one column is exact. A missing value fails it, unless it says "is missing".'
        yield "A test of one measure is exact." if model.stream else of_column
    for unit in sorted({each.slot.unit for each in derived}):
        names = ", ".join(each.name for each in derived if each.slot.unit == unit)
        yield (
            f"In {names}, each column is a 32-bit float held within "
            f"+/- {float32_text(MAX_INTEGER * unit)}. If one is missing, so is the result."
        )
    if any(each.quantity and each.quantity.is_derived for each in found):
        yield 'A missing result fails a test of it, unless that says "is missing".'
    if any(not feature.scaling for feature in in_formulas):
        yield "In a formula, a test in parentheses counts as 1 if it holds and 0 if not."
    parts = [
        *(part for each in formulas for part in each.parts),
        *(part for bid in bids for part in bid.parts),
    ]
    if any("clip(" in part for part in parts):
        yield "clip(x, low, high) is x held between low and high."
    if any(step.op is Op.GREATER for step in steps):
        yield "greater(a, b) is a if a > b, and otherwise -a."
    if caveats - {"", NO_MARGIN}:
        yield "The model rounds, so a formula within its +/- margin of the threshold can go either way."
    if NO_MARGIN in caveats:
        yield f"Rounding can tip greater(a, b) if a is near b, so rules marked {NO_MARGIN} have no margin."
    if model.stream:
        yield from ["In a formula, each measure is held to the range below:"] * bool(in_formulas)
        return
    cut = [f for f in alone if len(f.slots) > 1 or not (f.scaling or tested_value(f) == MISSING)]
    if any(model.schema.slots[feature.slots[0]].exponent == 0 for feature in in_formulas + cut):
        yield 'In a column of whole numbers, formulas and "is" drop any fraction.'
    if any(feature.scaling for feature in in_formulas):
        yield "In a formula, each number is held to the range below, and a missing one has a stand-in:"


def range_rows(model: Model, found: list[Condition]) -> list[tuple[str, ...]]:
    """A table, with its heading, of the range and the stand-in of each number that formulas read."""
    builder = FormulaBuilder(model)
    groups = defaultdict(list)
    for index in _formula_features(model, found):
        if scaling := model.features[index].scaling:
            term = builder.term(index)
            groups[*range_ends(builder.quantity(index), scaling), stand_in(term)].append(term.text)
    if not groups:
        return []
    if model.stream:
        # A measure is never missing.
        return [
            ("", "from", "to"),
            *((name, *figures[:2]) for figures, names in groups.items() for name in names),
        ]
    commonest = max(groups, key=lambda figures: len(groups[figures]))
    if len(groups[commonest]) > _MOST_NAMES_IN_A_GROUP:
        del groups[commonest]
        groups[commonest] = ["every other number" if groups else "every number"]
    rows = [(name, *figures) for figures, names in groups.items() for name in names]
    return [("", "from", "to", "if missing"), *rows]


def programs(model: Model) -> str:
    """Everything that decides an answer, with no rounding."""
    if isinstance(model.graph.root, Leaf):
        return rules(model)
    names = code_names(model)
    combines = any(len(model.features[index].slots) > 1 for index in names)
    graph = model.graph
    starters = " and ".join(["node"] * bool(graph.nodes) + ["bid"] * bool(graph.teams))
    lines = [
        f"Start at {vertex_name(graph, 0)}. Each {starters} starts with acc = 0. "
        "Division rounds down, and int() cuts towards zero.",
        *[f"int() stops at +/- {MAX_INTEGER}."] * combines,
        "",
        "Codes:",
        *(f"  {line}" for line in code_lines(model, names)),
    ]
    for index, node in enumerate(graph.nodes):
        lines += ["", f"node {index}:", *(f"  {line}" for line in program_lines(model, node, names))]
    for index, team in enumerate(graph.teams, len(graph.nodes)):
        lines += ["", f"team {index}:"]
        lines += [f"  {line}" for bid in team.bids for line in bid_program_lines(model, bid, names)]
        lines.append(f"  {HIGHEST_WINS}, and the first of those that tie")
    return _with_legend(model, lines)


def code_names(model: Model) -> dict[int, str]:
    """A name for the code of each feature in use: its quantity, with a number if that has several ranges."""
    by_quantity = defaultdict(list)
    for index in model.graph.used_features:
        by_quantity[Quantity.of(model.schema, model.features[index])].append(index)
    names = {}
    for quantity, indices in by_quantity.items():
        scaled = [index for index in indices if model.features[index].scaling]
        for index in indices:
            if index in scaled:
                suffix = f" #{scaled.index(index) + 1}" if len(scaled) > 1 else ""
                names[index] = f"[{quantity.name}{suffix}]"
            else:
                names[index] = f"[{quantity.equals_text(tested_value(model.features[index]))}]"
    return names


def code_lines(model: Model, names: dict[int, str]) -> list[str]:
    return [f"{name} = {_code_definition(model, index)}" for index, name in names.items()]


def _code_definition(model: Model, index: int) -> str:
    feature = model.features[index]
    if not (scaling := feature.scaling):
        return f"{ONE} if so, else 0"
    slots = (model.schema.slots[slot] for slot in feature.slots)
    inputs = [f"int({column_name(s.name)}{f' * 2**{-s.exponent}' if s.exponent else ''})" for s in slots]
    text = f"clip({described(feature, inputs)}, {scaling.low}, {scaling.high})"
    if scaling.low:
        text = f"({text} {'-' if scaling.low > 0 else '+'} {abs(scaling.low)})"
    text += f" * {scaling.multiplier}" * (scaling.multiplier > 1)
    text += f" / {1 << scaling.shift}" * (scaling.shift > 0)
    return text if model.stream else f"{text}, or {scaling.missing} if missing"


class _Spelling:
    """What nonlinear operators do, as text. A comparison is its pair of sides, the lesser first."""

    negate, multiply = "-{}".format, f"{{}} * {{}} / {ONE}".format

    def less(self, *sides: str) -> tuple[str, ...]:
        return sides

    def select(self, sides: tuple[str, ...], if_true: str, if_false: str) -> str:
        if {if_true, if_false} == set(sides):
            return f"{'min' if if_true == sides[0] else 'max'}({if_true}, {if_false})"
        return f"{if_true} if {sides[1]} > {sides[0]} else {if_false}"


_SPELLING: Any = _Spelling()
_STATEMENTS = {Op.ADD: "acc += {0}", Op.MINUS: "acc -= {0}"} | {
    op: "acc = " + apply(op, _SPELLING, "acc", "{0}") for op in Op if op not in LINEAR_OPS
}


def _step_lines(program: Program, names: dict[int, str]) -> list[str]:
    return [
        _STATEMENTS[step.op].format(f"{step.weight} * " * (step.weight > 1) + names[step.feature])
        for step in program
    ]


def program_lines(model: Model, node: Node, names: dict[int, str]) -> list[str]:
    above, below = _outcome(model, node.above), _outcome(model, node.below)
    return [*_step_lines(node.program, names), f"if acc >= {node.threshold} then {above} else {below}"]


def bid_program_lines(model: Model, bid: Bid, names: dict[int, str]) -> list[str]:
    offset = f" {'-' if bid.offset < 0 else '+'} {abs(bid.offset)}" * bool(bid.offset)
    return [*_step_lines(bid.program, names), f"{bidder(model, bid)} acc{offset}"]
