"""Models that carry what training leaves in them, made without a search."""

import numpy as np
from msgspec.structs import replace
from sklearn.tree import DecisionTreeClassifier

from dapgc.model import Model, Point, Round, Training
from dapgc.model.features import Window
from dapgc.model.graph import Bid, Graph, Leaf, Node, Step, Team
from dapgc.model.ops import Op
from dapgc.model.schema import Kind, Schema, Slot
from dapgc.model.validity import check_model
from dapgc.views.metrics import Evaluation

AWKWARD = (
    "<script>alert(1)</script>",
    "$x$",
    '3" pipe\\',
    "a&amp;b \\N",
    "\x1b[2J\x9b\r\n\u202e\x00",
    "**温度** `°C` #1; fa:fa-car",
)


def evaluated(labels, true, predicted):
    return Evaluation.from_confusion(
        labels, [(int(a), int(b), 1) for a, b in zip(true, predicted, strict=True)]
    )


def fitted_tree(nodes, columns=6, classes=4):
    """A scikit-learn tree, and a model with the same splits and counts."""
    rng = np.random.default_rng(nodes)
    rows = rng.integers(0, 256, (3000, columns))
    labels = ((rows @ rng.uniform(0.5, 1, columns) + rng.normal(0, 20, len(rows))) // 70 % classes).astype(
        int
    )
    labels[:classes] = range(classes)
    learner = DecisionTreeClassifier(max_leaf_nodes=nodes + 1, random_state=0).fit(rows, labels)
    tree = learner.tree_
    inner = np.flatnonzero(tree.children_left >= 0).tolist()

    def successor(index):
        counts = (tree.value[index, 0] * tree.n_node_samples[index]).round()
        return inner.index(index) if index in inner else Leaf(int(counts.argmax()), tuple(counts.tolist()))

    def node(index):
        children = int(tree.children_left[index]), int(tree.children_right[index])
        program = (Step(Op.ADD, int(tree.feature[index])),)
        traffic = tuple(int(tree.n_node_samples[child]) for child in children)
        return Node(program, int(tree.threshold[index]) + 1, *map(successor, children), traffic)

    pairs, counts = np.unique(np.column_stack([labels, learner.predict(rows)]), axis=0, return_counts=True)
    confusion = tuple(map(tuple, np.column_stack([pairs, counts]).tolist()))
    constant = Graph(Leaf(0, tuple(np.bincount(labels).astype(float).tolist())))
    slots = tuple(Slot(f"x{index}", Kind.NUMBER, exponent=0) for index in range(columns))
    model = Model(
        Schema(slots, "class", tuple(f"c{index}" for index in range(classes))),
        tuple(Window(index, 0, 255, 1, 0, 0) for index in range(columns)),
        (
            Point(constant, 0.25, ((0, 0, 1), (1, 0, 3))),
            Point(Graph(0, tuple(map(node, inner))), 0.5, confusion),
        ),
        1,
        Training(rows=len(rows), estimate="the fitted rows", curve=(Round(4, 0.3, 0.3), Round(40, 0.6, 0.5))),
    )
    check_model(model)
    return learner, model


def linear_model(classes, columns=4):
    """One team of all classes, with dense weights on columns that run from 0 to 16."""
    rng = np.random.default_rng(classes)

    def bid(label):
        weights = rng.integers(-7, 8, columns).tolist()
        program = tuple(Step(Op.ADD if w > 0 else Op.MINUS, f, abs(w)) for f, w in enumerate(weights) if w)
        counts = tuple(10.0 * (each == label) for each in range(classes))
        return Bid(program, -64 * sum(weights), Leaf(label, counts), 10 + label)

    slots = tuple(Slot(f"x{index}", Kind.NUMBER, exponent=-4) for index in range(columns))
    model = Model(
        Schema(slots, "class", tuple(f"c{index}" for index in range(classes))),
        tuple(Window(index, 0, 256, 1, 1, 64) for index in range(columns)),
        (Point(Graph(0, (), (Team(tuple(map(bid, range(classes)))),))),),
    )
    check_model(model)
    return model


def with_awkward_names(model):
    """Every text that a user controls becomes one that some format would interpret."""

    def names(count):
        return tuple(AWKWARD[index % len(AWKWARD)] + "+" * (index // len(AWKWARD)) for index in range(count))

    slots = tuple(
        replace(slot, name=name, categories=names(len(slot.categories)))
        for slot, name in zip(model.schema.slots, names(len(model.schema.slots)), strict=True)
    )
    schema = Schema(slots, "</title>" + "".join(AWKWARD), names(len(model.schema.labels)))
    return replace(model, schema=schema, training=replace(model.training, estimate="".join(AWKWARD)))
