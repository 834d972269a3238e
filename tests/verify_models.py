"""A model with a rarely reached node, and ways to plant a fault in it."""

import numpy as np
from msgspec.structs import replace

from dapgc.emit.emit_options import EmitOptions
from dapgc.emit.rendering import render
from dapgc.emit.targets import TARGETS
from dapgc.model import Model, Point
from dapgc.model.features import Equals, Window
from dapgc.model.graph import Bid, Grading, Graph, Leaf, Node, ScoreTerm, Step, Team
from dapgc.model.ops import Op
from dapgc.model.schema import Kind, Schema, Slot
from dapgc.model.validity import check_model

RARE = 3


def leaf(label):
    return Leaf(label, tuple(9.0 if index == label else 1.0 for index in range(3)))


def rare_model():
    """About one uniform row in a million reaches node RARE. Its columns run past 16 bits."""
    slots = (
        Slot("load", Kind.NUMBER, exponent=0),
        Slot("note", Kind.IGNORED),
        Slot("depth", Kind.NUMBER, exponent=-8),
        Slot("colour", Kind.CATEGORY, ("red", "green", "blue")),
        Slot("time", Kind.NUMBER, exponent=0),
        Slot("width", Kind.NUMBER, exponent=0),
    )
    features = (
        Window(0, 0, 99_999, 167, 16, 3),
        Window(2, -900, 2_000, 45, 9, 100),
        Equals(3, 2),
        Window(4, 1_700_000_000, 1_700_001_280, 201, 10, 0),
        Window(5, 0, 255, 1, 0, 0),
    )
    nodes = (
        Node((Step(Op.ADD, 0, 3), Step(Op.MINUS, 1, 2)), 700, leaf(0), 1, (9000, 30)),
        Node((Step(Op.ADD, 2), Step(Op.MUL, 3)), 248, 4, 2, (25, 5)),
        Node((Step(Op.ADD, 4), Step(Op.GREATER, 1)), 40, 3, leaf(1), (2, 3)),
        Node((Step(Op.ADD, 4), Step(Op.MIN, 1), Step(Op.ADD, 2)), 140, leaf(2), leaf(0), (1, 1)),
        Node((Step(Op.ADD, 4, 15), Step(Op.MUL, 0), Step(Op.MAX, 3)), 3000, leaf(1), leaf(2), (12, 13)),
    )
    return Model(Schema(slots, "class", ("low", "mid", "high")), features, (Point(Graph(0, nodes)),))


def with_node(model, index, **changes):
    nodes = list(model.graph.nodes)
    nodes[index] = replace(nodes[index], **changes)
    return replace(model, front=(Point(replace(model.graph, nodes=tuple(nodes))),))


def with_other_operator(model):
    first, second, third = model.graph.nodes[RARE].program
    return with_node(model, RARE, program=(first, replace(second, op=Op.MAX), third))


def miscompile(monkeypatch, faulty, *, langs=tuple(TARGETS), builds=(False, True)):
    """Make the back ends for `langs` print `faulty`, in the shipped build (False), the traced one or both."""

    def wrong_render(model, lang, options, *, traced=False, **rest):
        chosen = faulty if lang in langs and traced in builds else model
        return render(chosen, lang, options, traced=traced, **rest)

    monkeypatch.setattr("dapgc.verify.subjects.render", wrong_render)


def emit_with_edit(model, edited, lang, folder, **options):
    """Emit `model`, then change the code by hand into that of `edited`."""
    files = (render(each, lang, EmitOptions(**options)).items() for each in (model, edited))
    for (name, text), (_, changed) in zip(*files, strict=True):
        body = changed.partition("\n")[2].replace(edited.hash, model.hash)
        (folder / name).write_text(text.partition("\n")[0] + "\n" + body, "utf-8")


def with_bid(model, vertex, place, **changes):
    graph = model.graph
    teams, index = list(graph.teams), vertex - len(graph.nodes)
    bids = list(teams[index].bids)
    bids[place] = replace(bids[place], **changes)
    teams[index] = Team(tuple(bids))
    return replace(model, front=(Point(replace(graph, teams=tuple(teams))),))


def centroid_model(seed, classes, columns, nodes=0):
    """A graded team that gives each row its nearest centre, so that most bids win only a small cell.

    Each of the `nodes` above it sends a tenth of the centres to a leaf. Traffic counts the centres.
    """
    rng = np.random.default_rng(seed)
    cells = np.unique(rng.integers(-7, 8, (3 * classes, columns)), axis=0)
    weights = rng.permutation(cells)[:classes]
    centres, arrives = 128 + 16 * weights, np.ones(classes, bool)

    def program(row):
        return tuple(Step(Op.ADD if w > 0 else Op.MINUS, f, abs(w)) for f, w in enumerate(row.tolist()) if w)

    def grading(label, slope):
        return Grading(int(rng.integers(1, 4)), (ScoreTerm(label, int(rng.integers(-200, 200)), slope),))

    def end(label):
        return Leaf(label, (1.0,) * classes)

    above = []
    for index, plane in enumerate(
        rng.integers(1, 8, (nodes, columns)) * rng.choice([-1, 1], (nodes, columns))
    ):
        threshold = int(np.quantile(centres[arrives] @ plane, 0.1))
        arrives &= centres @ plane >= threshold
        gradings = grading(index, 40), grading(index, -25)
        above.append(Node(program(plane), threshold, end(index), index + 1, (1, 1), gradings))
    offsets = -(128 * weights + 8 * weights**2).sum(axis=1)
    bids = tuple(
        Bid(
            program(weights[c]),
            int(offsets[c]),
            end(c),
            int(arrives[c]),
            grading(c, -int(rng.integers(60, 99))),
        )
        for c in range(classes)
    )
    slots = tuple(Slot(f"x{index}", Kind.NUMBER, exponent=0) for index in range(columns))
    model = Model(
        Schema(slots, "class", tuple(f"c{index}" for index in range(classes))),
        tuple(Window(index, 0, 255, 1, 0, 0) for index in range(columns)),
        (Point(Graph(0, tuple(above), (Team(bids),), graded=True)),),
    )
    check_model(model)
    return model
