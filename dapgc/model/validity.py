"""The conditions that every later stage may assume of a model."""

from dapgc import limits
from dapgc.errors import DapgcError
from dapgc.model import Model
from dapgc.model.graph import Graph, Leaf, Node, accumulator_bounds
from dapgc.model.ops import LINEAR_OPS, MAX_ACCUMULATOR, MAX_WEIGHT
from dapgc.model.schema import MAX_EXPONENT, Kind, Schema

_MAX_COUNT = 2**53


def check_model(model: Model) -> None:
    """Raise DapgcError, naming the first fault."""
    _check_schema(model.schema)
    for index, feature in enumerate(model.features):
        has_inputs = all(0 <= slot < len(model.schema.slots) for slot in feature.slots)
        _require(has_inputs and feature.is_valid(model.schema), f"feature {index} is out of range")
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


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise DapgcError(fault)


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
    count = len(graph.nodes)
    _require(count <= limits.MAX_NODES, f"a graph has more than {limits.MAX_NODES} nodes")
    _require(graph.root == 0 if count else isinstance(graph.root, Leaf), "the root is not the first node")
    for index, node in enumerate(graph.nodes):
        for successor in node.successors:
            if isinstance(successor, int):
                _require(0 <= successor < count, f"node {index} leads to a node that does not exist")
                _require(successor > index, f"node {index} leads backwards, which allows a cycle")
        _check_node(index, node, model)
    classes = len(model.schema.labels)
    for leaf in graph.leaves():
        _require(0 <= leaf.label < classes, "a leaf has a class that does not exist")
        valid = len(leaf.counts) == classes and all(0 <= weight < _MAX_COUNT for weight in leaf.counts)
        _require(valid, "a leaf's class counts are out of range")


def _check_node(index: int, node: Node, model: Model) -> None:
    _require(0 < len(node.program) <= limits.MAX_PROGRAM_LENGTH + 1, f"node {index} has a bad length")
    for step in node.program:
        _require(0 <= step.feature < len(model.features), f"node {index} reads a feature that does not exist")
        heaviest = MAX_WEIGHT if step.op in LINEAR_OPS else 1
        _require(1 <= step.weight <= heaviest, f"node {index} has a weight out of range")
    bounds = accumulator_bounds(node.program, model.features)
    _require(max(max(-low, high) for low, high in bounds) <= MAX_ACCUMULATOR, f"node {index} can overflow")
    _require(abs(node.threshold) <= MAX_ACCUMULATOR, f"node {index} has a threshold out of range")
    _require(all(0 <= rows < _MAX_COUNT for rows in node.traffic), f"node {index} has impossible traffic")
