"""The conditions that every later stage may assume of a model."""

from dapgc import limits
from dapgc.errors import DapgcError
from dapgc.model import Model
from dapgc.model.graph import Grading, Graph, Leaf, Node, Program, Team, accumulator_bounds
from dapgc.model.ops import LINEAR_OPS, MAX_ACCUMULATOR, MAX_WEIGHT
from dapgc.model.schema import EXACT_IN_FLOAT, MAX_EXPONENT, Kind, Schema
from dapgc.model.scores import BASE_SHIFT, MAX_MARGIN_SHIFT, MAX_MARGIN_STEPS, MAX_SCORE, MAX_TERM

_MAX_COUNT = 2**53


def check_model(model: Model) -> None:
    """Raise DapgcError, naming the first fault."""
    _check_schema(model.schema)
    for index, feature in enumerate(model.features):
        has_inputs = all(0 <= slot < len(model.schema.slots) for slot in feature.slots)
        _require(has_inputs and feature.is_valid(model.schema), f"feature {index} is out of range")
    _check_deployment(model)
    _check_stream(model)
    _require(0 <= model.chosen < len(model.front), "the chosen point is not on the front")
    classes = range(len(model.schema.labels))
    for point in model.front:
        _check_graph(point.graph, model)
        _require(0 <= point.score <= 1, "a score is out of range")
        _require(
            all(a in classes and b in classes and 0 < rows < _MAX_COUNT for a, b, rows in point.confusion),
            "a confusion count is out of range",
        )
    _require(
        all(
            0 <= step.bytes < _MAX_COUNT and 0 <= step.fitted <= 1 and 0 <= (step.held_out or 0) <= 1
            for step in model.training.curve
        ),
        "the learning curve is out of range",
    )
    if wanted := model.training.operating_point:
        shares = [share for share in (wanted.min_recall, wanted.max_false_alarms) if share is not None]
        valid = wanted.label in classes and len(shares) == 1 and 0 <= shares[0] <= 1
        _require(valid, "the operating point is out of range")


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise DapgcError(fault)


def _check_stream(model: Model) -> None:
    if (stream := model.stream) is None:
        return
    _check_schema(model.input_schema)
    _require(stream.is_valid() and stream.columns() == model.schema.slots, "the stream is out of range")
    for index, feature in enumerate(model.features):
        offset, _ = stream.unit(stream.measures[feature.slot])
        ends = [abs(end - moved) for end in feature.domain for moved in (0, offset)]
        is_plain = feature.scaling is not None and len(feature.slots) == 1 and max(ends) <= EXACT_IN_FLOAT
        _require(is_plain, f"feature {index} is not a window on one measure")


def _check_deployment(model: Model) -> None:
    wanted = model.deployment
    _require(wanted.chip in (None, *limits.LATENCY_UNITS), "the chip is not known")
    _require(wanted.int_type in limits.INT_TYPE_NAMES, "the integer type is not known")
    given = [limit for limit in (wanted.max_bytes, wanted.max_flash, wanted.max_latency) if limit is not None]
    _require(all(0 < limit < _MAX_COUNT for limit in given), "a limit is out of range")
    builds = [point.build for point in model.front if point.build]
    has_chip_facts = builds or wanted.max_flash or wanted.max_latency
    _require(
        len(builds) == len(model.front) if wanted.chip else not has_chip_facts, "a chip or a build is missing"
    )
    for build in builds:
        is_form = build.optimize == "mixed" or (build.optimize in ("speed", "size") and not build.coded)
        in_range = all(0 <= number < _MAX_COUNT for number in (build.flash, build.latency or 0))
        _require(is_form and in_range and 0 <= build.coded <= limits.MAX_NODES, "a build is out of range")


def _check_names(names: tuple[str, ...], least: int, most: int, what: str) -> None:
    _require(least <= len(names) <= most, f"the number of {what} must be from {least} to {most}")
    _require(len(set(names)) == len(names), f"two {what} have the same name")


def _check_schema(schema: Schema) -> None:
    _check_names(schema.labels, 1, limits.MAX_CLASSES, "labels")
    try:
        values = set(schema.label_values)
    except ValueError:
        values = set()
    _require(
        len(values) == len(schema.labels), f"the labels are not distinct values of type {schema.label_type}"
    )
    _check_names(tuple(slot.name for slot in schema.slots), 1, limits.MAX_COLUMNS, "columns")
    for slot in schema.slots:
        _check_names(slot.categories, 0, limits.MAX_CATEGORIES, f"categories of {slot.name!r}")
        if slot.kind is Kind.NUMBER:
            has_unit = slot.exponent is not None and abs(slot.exponent) <= MAX_EXPONENT
            _require(has_unit, f"column {slot.name!r} has no valid unit")


def _check_graph(graph: Graph, model: Model) -> None:
    count, programs = len(graph.vertices), sum(len(vertex.programs) for vertex in graph.vertices)
    _require(programs <= limits.MAX_NODES, f"a graph has more than {limits.MAX_NODES} nodes and bids")
    _require(graph.root == 0 if count else isinstance(graph.root, Leaf), "the root is not the first node")
    _require(bool(count) or not graph.graded, "a graph with no margins is graded")
    for index, vertex in enumerate(graph.vertices):
        for successor in vertex.successors:
            if isinstance(successor, int):
                _require(0 <= successor < count, f"node {index} leads to a node that does not exist")
                _require(successor > index, f"node {index} leads backwards, which allows a cycle")
        if isinstance(vertex, Node):
            _check_node(f"node {index}", vertex, model)
        else:
            _check_team(f"team {index}", vertex, model)
        _require(
            all(0 <= rows < _MAX_COUNT for rows in vertex.traffic), f"node {index} has impossible traffic"
        )
    classes = len(model.schema.labels)
    for leaf in graph.leaves():
        _require(0 <= leaf.label < classes, "a leaf has a class that does not exist")
        valid = len(leaf.counts) == classes and all(0 <= weight < _MAX_COUNT for weight in leaf.counts)
        _require(valid, "a leaf's class counts are out of range")
    _require(
        all(len(n.gradings) == 2 * graph.graded for n in graph.nodes), "a node is graded unlike its graph"
    )
    if graph.graded:
        _check_scores(graph, classes)


def _check_node(name: str, node: Node, model: Model) -> None:
    _require(bool(node.program), f"{name} has a bad length")
    _check_program(name, node.program, 0, model)
    _require(abs(node.threshold) <= MAX_ACCUMULATOR, f"{name} has a threshold out of range")


def _check_team(name: str, team: Team, model: Model) -> None:
    distinct = len({bid.leaf.label for bid in team.bids})
    _require(1 < distinct == len(team.bids), f"{name} needs two or more bids, each for its own class")
    for bid in team.bids:
        _require(all(step.op in LINEAR_OPS for step in bid.program), f"{name} has a bid that is not a sum")
        _check_program(name, bid.program, bid.offset, model)


def _check_program(name: str, program: Program, offset: int, model: Model) -> None:
    """`offset` may be added before, between or after the steps."""
    _require(len(program) <= limits.MAX_PROGRAM_LENGTH + 1, f"{name} has a bad length")
    for step in program:
        _require(0 <= step.feature < len(model.features), f"{name} reads a feature that does not exist")
        heaviest = MAX_WEIGHT if step.op in LINEAR_OPS else 1
        _require(1 <= step.weight <= heaviest, f"{name} has a weight out of range")
    bounds = accumulator_bounds(program, model.features)
    largest = max(max(-low - min(offset, 0), high + max(offset, 0)) for low, high in bounds)
    _require(largest <= MAX_ACCUMULATOR, f"{name} can overflow")


def _check_scores(graph: Graph, classes: int) -> None:
    def most(grading: Grading) -> int:
        terms = grading.terms
        _require(
            0 <= grading.shift <= MAX_MARGIN_SHIFT
            and len({term.label for term in terms}) == len(terms)
            and all(0 <= t.label < classes and max(abs(t.base), abs(t.slope)) <= MAX_TERM for t in terms),
            "a grading is out of range",
        )
        return max(((abs(t.base) << BASE_SHIFT) + abs(t.slope) * MAX_MARGIN_STEPS for t in terms), default=0)

    onward = [0] * len(graph.nodes)
    for team in graph.teams:
        own = all(term.label == bid.leaf.label for bid in team.bids for term in bid.grading.terms)
        _require(own, "a bid grades a class other than its own")
        onward.append(max(most(bid.grading) for bid in team.bids))
    for index, node in reversed(list(enumerate(graph.nodes))):
        sides = zip(node.successors, node.gradings, strict=True)
        onward[index] = max(most(grading) + (onward[s] if isinstance(s, int) else 0) for s, grading in sides)
    _require(max(onward, default=0) <= MAX_SCORE, "a score can overflow")
