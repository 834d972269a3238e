"""The printed rules and programs are read back from their text alone, and held against the interpreter."""

import math
import re
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from msgspec.structs import replace

from dapgc.model import Model, Point
from dapgc.model.features import Difference, Equals, Window
from dapgc.model.graph import Graph, Leaf, Node, Step
from dapgc.model.interpreter import run_program, to_code, to_integer, trace
from dapgc.model.ops import Op
from dapgc.model.schema import MAX_INTEGER, MISSING, Kind, Schema, Slot
from dapgc.views.rules import programs, rules
from tests.random_models import random_model, random_program, random_rows

NUMBER = r"(?<![\w.])\d+(?:\.\d+)?(?:e[+-]\d+)?"
RULE = re.compile(
    r"node \d+: +if (.*?)(?: \((roughly|\+/- \S+)\))? then (.*?) else (predict \w+|go to node \d+)"
)
TEST = r"(x\d+) (?:is|in) (\([^)]*\)|-?\w+)"
DERIVED = r"x\d+ [-+] x\d+"
A, B = Leaf(0, (1.0, 0.0)), Leaf(1, (0.0, 1.0))


def clip(value, low, high):
    return min(max(value, low), high)


def category(slot, value):
    return dict(enumerate(slot.categories)).get(value)


def with_nodes(model, nodes):
    return replace(model, front=(Point(Graph(0, tuple(nodes))),), chosen=0)


def goes_above(model, node, row):
    def code(index):
        feature = model.features[index]
        return to_code(feature, *(to_integer(model.schema.slots[slot], row[slot]) for slot in feature.slots))

    return run_program(node.program, code) >= node.threshold


def outcome(model, successor):
    if isinstance(successor, int) and successor >= len(model.graph.nodes):
        return f"go to team {successor}"
    return f"predict c{successor.label}" if isinstance(successor, Leaf) else f"go to node {successor}"


class Reader:
    """Follows the rules as their notes say to."""

    def __init__(self, model):
        text = rules(model)
        self.slots = {slot.name: slot for slot in model.schema.slots}
        self.rules = RULE.findall(" ".join(text.split()))
        self.ranges = {
            name: [Fraction(each) for each in figures]
            for name, *figures in re.findall(r"^  (\S.*?)  +(\S+)  +(\S+)  +(\S+)$", text, re.MULTILINE)
        }

    def answer(self, index, row, kind):
        """The outcome, and whether the rule vouches for it."""
        text, caveat, yes, no = self.rules[index]
        self.row = dict(zip(self.slots, row, strict=True))
        if kind == "derived":
            holds, sure = self.derived_test(text, caveat)
            return yes if holds else no, sure
        if kind == "column":
            text = re.sub(NUMBER, lambda match: f"float32({match[0]})", re.sub(TEST, self.membership, text))
            return yes if eval(text, {"float32": np.float32, "never": False, **self.row}) else no, True
        left, right = map(self.formula, text.rsplit(" >= ", 1))
        sure = not caveat or (caveat != "roughly" and abs(left - right) > Fraction(caveat[4:]))
        return yes if left >= right else no, sure

    def formula(self, text):
        text = re.sub(TEST, self.membership, text)
        text = re.sub(rf"clip\(([^,]+)[^)]*\)|(x\d+)|{NUMBER}", self.exact_number, text)
        return eval(text, {"F": Fraction, "greater": lambda a, b: a if a > b else -a, "float32": np.float32})

    def value(self, name):
        """A column, or two joined by a sign, as an exact number. None if it is missing."""
        if re.fullmatch(DERIVED, name):
            first, sign, second = name.split()
            a, b, limit = (
                self.value(first),
                self.value(second),
                Fraction(MAX_INTEGER * self.slots[first].unit),
            )
            if a is None or b is None:
                return None
            return clip(a, -limit, limit) + int(f"{sign}1") * clip(b, -limit, limit)
        value = self.row[name]
        return (
            None if math.isnan(value) else Fraction(value if self.slots[name].exponent else math.trunc(value))
        )

    def derived_test(self, text, caveat):
        name = re.search(DERIVED, text)
        value = name and self.value(name[0])
        if value is None:
            return "is missing" in text, True
        text = re.sub(DERIVED, "value", re.sub(f"{DERIVED} is missing", "False", text))
        borders = re.findall(f"-?{NUMBER}", text)
        holds = eval(re.sub(NUMBER, r"F('\g<0>')", text), {"F": Fraction, "value": value})
        return holds, not caveat or all(
            abs(value - Fraction(each)) > Fraction(caveat[4:]) for each in borders
        )

    def membership(self, match):
        slot, value, names = self.slots[match[1]], self.row[match[1]], match[2].strip("()").split(", ")
        if math.isnan(value):
            return str(names == ["missing"])
        return str(
            (category(slot, value) if slot.kind is Kind.CATEGORY else f"{np.trunc(value) + 0:.0f}") in names
        )

    def exact_number(self, match):
        name = match[1] or match[2]
        if not name:
            return f"F('{match[0]}')"
        low, high, stand_in = self.ranges.get(match[0]) or self.ranges[next(reversed(self.ranges))]
        value = self.value(name)
        if value is None:
            return f"F('{stand_in}')"
        ends = (Fraction(float(np.float32(end))) for end in (low, high))
        return f"F('{clip(value, *ends)}')"


def compare(model, rows):
    reader, tally = Reader(model), Counter()
    assert len(reader.rules) == len(model.graph.nodes)
    for index, node in enumerate(model.graph.nodes):
        inputs = {model.features[step.feature].slots for step in node.program}
        kind = "formula" if len(inputs) > 1 else "derived" if len(inputs.pop()) > 1 else "column"
        for row in rows.tolist():
            said, sure = reader.answer(index, row, kind)
            right = said == outcome(model, node.above if goes_above(model, node, row) else node.below)
            assert right or not sure, (reader.rules[index], row)
            tally.update(all=1, sure=sure, right=right)
    return tally


def without_fine_equals(model):
    """Training singles out values only in columns of whole numbers."""
    features = tuple(
        Equals(each.slot, MISSING)
        if isinstance(each, Equals) and model.schema.slots[each.slot].exponent
        else each
        for each in model.features
    )
    return replace(model, features=features)


@pytest.mark.parametrize("differences", [False, True])
def test_formulas_are_right_outside_their_margins_and_mostly_inside(differences):
    tally = Counter()
    for seed in range(25):
        model = without_fine_equals(random_model(seed, nodes=8, length=6, differences=differences))
        tally += compare(
            model, random_rows(np.random.default_rng(seed), model.schema.slots, model.features, 30)
        )
    assert tally["sure"] > 0.5 * tally["all"]
    # These thresholds are medians, so many sit on the very value that all clamped rows share.
    assert tally["right"] > 0.9 * tally["all"]


@pytest.mark.parametrize("seed", range(15))
def test_one_column_rules_are_exact_on_their_borders(seed):
    rng = np.random.default_rng(seed)
    model = random_model(seed, inputs=4)
    rows = random_rows(rng, model.schema.slots, model.features, 12)
    for slot in {feature.slot for feature in model.features}:
        own = [feature for feature in model.features if feature.slot == slot]
        for length in (1, 1, 3):
            program = random_program(rng, own, length)
            codes = [
                to_code(each, to_integer(model.schema.slots[slot], float(rows[0, slot]))) for each in own
            ]
            node = Node(program, run_program(program, codes.__getitem__), A, B)
            single = with_nodes(replace(model, features=tuple(own)), [node])
            borders = np.float32(re.findall(f"-?{NUMBER}", Reader(single).rules[0][0])[:8])
            around = [np.nextafter(borders, np.float32(way)) for way in (-np.inf, np.inf)]
            values = np.concatenate([borders, *around, rows[:, slot], [np.nan, 1e38, -1e38, 0]])
            probes = np.zeros((len(values), len(model.schema.slots)), np.float32)
            probes[:, slot] = values
            tally = compare(single, probes)
            assert tally["sure"] == len(values)


@pytest.mark.parametrize("exponent", [0, -8, 3])
@pytest.mark.parametrize("seed", range(4))
def test_rules_on_a_difference_hold_at_every_unit_and_sign(seed, exponent):
    rng = np.random.default_rng(seed)
    slots = tuple(Slot(f"x{index}", Kind.NUMBER, exponent=exponent) for index in range(2))
    narrow = Difference(0, -9, 9, 14, 0, 70, 1, -99, 99), Difference(0, 2, 20, 3, 1, 27, 1, -99, 99)
    features = *narrow, Window(0, -200, 200, 1, 1, 9)
    nodes = [
        Node(random_program(rng, features[: 2 + index % 2], index // 4 + 1), int(rng.integers(200)), A, B)
        for index in range(12)
    ]
    model = Model(Schema(slots, "class", ("c0", "c1")), features, (Point(Graph(0, tuple(nodes))),))
    units = rng.uniform(-10, 10, (150, 2)) + rng.choice([0, 0, 150, -(2**23), 2**25, 2**33], (150, 1))
    units[rng.random(units.shape) < 0.03] = np.nan
    tally = compare(model, np.float32(units * 2.0**exponent))
    assert tally["sure"] > 0.7 * tally["all"]


@pytest.mark.parametrize(
    ("exponent", "steps", "expected"),
    [
        (-8, [0], "if inlet - outlet >= 0.06 (+/- 0.0079) then"),
        (0, [0], "if inlet - outlet >= 16 then"),
        (-8, [0, 1], "if clip(inlet - outlet, -0.25, 0.25) + 0.000977*inlet >="),
    ],
)
def test_a_difference_reads_in_the_users_units(exponent, steps, expected):
    slots = tuple(Slot(name, Kind.NUMBER, exponent=exponent) for name in ("inlet", "outlet"))
    features = Difference(0, -64, 64, 1, 0, 64, 1, 0, 99999), Window(0, 0, 99999, 1, 10, 0)
    node = Node(tuple(Step(Op.ADD, index) for index in steps), 80, A, B)
    model = Model(Schema(slots, "class", ("c0", "c1")), features, (Point(Graph(0, (node,))),))
    assert expected in " ".join(rules(model).split())


@pytest.mark.parametrize("seed", range(8))
def test_formulas_on_unrounded_codes_are_exact(seed):
    rng = np.random.default_rng(seed)
    slots = tuple(Slot(f"x{index}", Kind.NUMBER, exponent=0) for index in range(5))
    features = (
        *(Window(index, -1, 1, 64, 0, 64) for index in range(3)),
        Window(3, 0, 255, 1, 0, 0),
        Equals(4, 1),
    )
    nodes = [Node(random_program(rng, features, 4), int(rng.choice([0, 1, 64, 65])), A, B) for _ in range(10)]
    model = Model(Schema(slots, "class", ("c0", "c1")), features, (Point(Graph(0, tuple(nodes))),))
    tally = compare(model, rng.integers(-2, 3, (40, 5)).astype(np.float32))
    assert tally["sure"] > 0.6 * tally["all"]


PENGUINS = Model(
    Schema(
        (
            Slot("island", Kind.CATEGORY, ("Biscoe", "Dream", "Torgersen")),
            Slot("flipper_length_mm", Kind.NUMBER, exponent=0),
            Slot("a", Kind.NUMBER, exponent=-4),
            Slot("b", Kind.NUMBER, exponent=-4),
        ),
        "species",
        ("Adelie", "Gentoo"),
    ),
    (
        Equals(0, 0),
        Equals(0, 2),
        Window(1, 172, 231, 4, 0, 100),
        Window(2, 0, 255, 1, 0, 0),
        Window(3, 0, 127, 2, 0, 0),
        Window(1, 172, 190, 14, 0, 252),
    ),
    (),
)


@pytest.mark.parametrize(
    ("program", "threshold", "expected"),
    [
        ([Step(Op.ADD, 2)], 140, "if flipper_length_mm >= 207 then predict Gentoo"),
        ([Step(Op.ADD, 2)], 40, "if flipper_length_mm < 182 then predict Adelie"),
        ([Step(Op.MINUS, 0)], -5, "if island is Biscoe then predict Adelie"),
        ([Step(Op.ADD, 0), Step(Op.MAX, 1)], 1, "if island in (Biscoe, Torgersen) then predict Gentoo"),
        ([Step(Op.ADD, 3, 4), Step(Op.MINUS, 4)], 200, "if a - 0.5*b >= 3.1"),
        ([Step(Op.ADD, 5), Step(Op.ADD, 0)], 140, "if 7*clip(flipper_length_mm, 172, 190) + 64*(island is"),
    ],
)
def test_rules_read_as_a_person_would_write_them(program, threshold, expected):
    text = rules(with_nodes(PENGUINS, [Node(tuple(program), threshold, A, B)]))
    assert expected in " ".join(text.split())


@pytest.mark.parametrize("threshold", [128, 129])
def test_a_formula_is_right_for_the_many_rows_held_at_a_windows_end(threshold):
    slots = tuple(Slot(f"x{index}", Kind.NUMBER, exponent=0) for index in range(3))
    features = Window(0, 0, 99999, 1, 9, 0), Equals(1, 1), Window(2, -9999, 0, 1, 6, 156)
    node = Node((Step(Op.ADD, 0, 7), Step(Op.ADD, 1), Step(Op.ADD, 2, 3)), threshold + 3 * 156, A, B)
    model = Model(Schema(slots, "class", ("c0", "c1")), features, (Point(Graph(0, (node,))),))
    assert compare(model, np.float32([[0, 1, 0]]))["right"] == 1


def test_a_model_without_nodes_is_one_line():
    model = random_model(0, nodes=0)
    assert rules(model) == programs(model) == f"Always predict c{model.graph.root.label}."


def test_a_long_product_of_tiny_units_is_printed():
    slots = tuple(Slot(name, Kind.NUMBER, exponent=126) for name in "ab")
    features = tuple(Window(slot, 0, 2, 64, 0, 0) for slot in range(2))
    node = Node((Step(Op.ADD, 0), *[Step(Op.MUL, 1)] * 250), 64, A, B)
    model = Model(Schema(slots, "class", ("c0", "c1")), features, (Point(Graph(0, (node,))),))
    assert rules(model).count("b") > 250


@pytest.mark.parametrize("seed", range(20))
def test_printed_programs_compute_the_interpreters_accumulators(seed):
    model = without_fine_equals(random_model(seed, differences=seed >= 10))
    check_programs(model, random_rows(np.random.default_rng(seed), model.schema.slots, model.features, 10))


def check_programs(model, rows):
    text = programs(model).replace(" / ", " // ")
    bodies = re.findall(r"^(?:node|team) \d+:\n((?:  .*\n?)+)", text, re.MULTILINE)
    slots = {slot.name: slot for slot in model.schema.slots}
    functions = {"clip": clip, "int": lambda value: int(clip(value, -MAX_INTEGER, MAX_INTEGER))}
    for row in rows.tolist():
        values, codes = dict(zip(slots, row, strict=True)), {}
        for name, column, definition in re.findall(r"^  (\[(x\d+).*?\]) = (.*)", text, re.MULTILINE):
            value = values[column]
            if definition == "128 if so, else 0":
                seen = "missing" if math.isnan(value) else category(slots[column], value) or int(value)
                codes[name] = 128 * (name == f"[{column} is {seen}]" and seen is not None)
            else:
                formula, missing = re.fullmatch(r"(.*), or (\d+) if missing", definition).groups()
                is_missing = any(math.isnan(values[each]) for each in re.findall(r"x\d+", name))
                codes[name] = int(missing) if is_missing else eval(formula, functions | values)
        path = trace(model.graph, model.features, model.schema, row)
        for visit in path.visits:
            *lines, last = (line.strip() for line in bodies[visit.node].splitlines())
            node = model.graph.nodes[visit.node]
            assert accumulator(lines, codes) == visit.accumulator
            above, below = outcome(model, node.above), outcome(model, node.below)
            assert last == f"if acc >= {node.threshold} then {above} else {below}"
        if path.team is not None:
            bids = re.findall(r"((?:  acc.*\n)*)  c\d+ bids (.*)", bodies[path.team])
            amounts = (accumulator([*steps.splitlines(), f"acc = {end}"], codes) for steps, end in bids)
            assert tuple(amounts) == path.bids


def accumulator(lines, codes):
    scope = {"acc": 0, "codes": codes}
    exec(re.sub(r"\[.*?\]", lambda match: f"codes[{match[0]!r}]", "\n".join(map(str.strip, lines))), scope)
    return scope["acc"]
