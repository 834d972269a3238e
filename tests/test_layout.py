import re

import pytest

from dapgc.lowering import lower, size_in_bytes
from dapgc.lowering.layout import lay_out
from dapgc.model.features import Window
from dapgc.model.graph import Bid, Graph, Leaf, Node, Step, Team
from dapgc.model.ops import Op
from tests.emitted import emit_c, leaf, linear_model, make_model, number_slots, run, team_model, with_graph
from tests.random_models import random_model

MODELS = {
    "mixed": lambda: random_model(3, nodes=25, inputs=12),
    "differences": lambda: random_model(3, nodes=25, inputs=12, differences=True),
    "narrow": lambda: linear_model(0, 16, 35, 16, 7),
    "own scalings": lambda: linear_model(1, 30, 20, 12, 7, shared=False),
    "pixels": lambda: linear_model(2, 784, 40, 28, 3),
    "team": lambda: team_model(0, 12, 60, 15, graded=True),
    "teams": lambda: random_model(3, nodes=5, teams=3, graded=True),
}


def test_the_worked_example_of_the_format_page():
    features = [Window(slot, 0, 100, 5, 1, 0) for slot in range(40)]
    nodes = [
        Node((Step(Op.ADD, 0, 3), Step(Op.MINUS, 39)), 21, leaf(0), 1),
        Node((Step(Op.ADD, 0), Step(Op.MIN, 2)), 7, leaf(0), leaf(1)),
    ]
    model = make_model(number_slots(40), features, nodes)
    layout = lay_out(lower(model).decisions, features)
    assert layout.inputs.data.hex(" ") == "64 05 01"
    assert [node.hex(" ") for node in layout.nodes] == ["02 ab 60 04 e7", "42 3b 20 01 04"]


def test_the_bytes_of_a_team_are_as_the_format_page_says():
    features = [Window(slot, 0, 100, 5, 1, 0) for slot in range(4)]
    weights = [(1, -2, 3, 12), (0, 0, 0, 0), (-8, 7, 1, 1)]
    programs = [
        tuple(Step(Op.ADD if w > 0 else Op.MINUS, i, abs(w)) for i, w in enumerate(ws) if w) for ws in weights
    ]
    bids = tuple(Bid(program, 10 * label - 5, leaf(label, 3)) for label, program in enumerate(programs))
    model = with_graph(make_model(number_slots(4), features, [], "abc"), Graph(0, (), (Team(bids),)))
    (team,) = lay_out([], features, lower(model).bidding).teams.bids
    # A header has a bit for dense, a bit for the length, and the offset plus 5.
    assert [bid.hex(" ") for bid in team] == ["03 2b 31 7e", "28", "51 18 17"]


def test_size_ignores_counts_and_traffic():
    model = random_model(5, nodes=40, classes=2)
    bare = [
        Node(n.program, n.threshold, *(Leaf(s.label, ()) if isinstance(s, Leaf) else s for s in n.successors))
        for n in model.graph.nodes
    ]
    assert size_in_bytes(Graph(0, tuple(bare)), model.features) == size_in_bytes(model.graph, model.features)


def test_a_linear_step_costs_one_byte_until_half_bytes_are_cheaper():
    def size(steps):
        wide = Node(tuple(Step(Op.ADD, i, 7) for i in range(16)), 99, leaf(0), leaf(1))
        nodes = [Node(wide.program[:steps], 1, leaf(1), 1), wide]
        model = make_model(number_slots(16), [Window(i, 0, 99, 1, 0, 0) for i in range(16)], nodes)
        return size_in_bytes(model.graph, model.features)

    assert size(6) == size(5) + 1
    assert size(16) == size(8) <= 2 * (8 + 3) + 2


@pytest.mark.parametrize(("columns", "bids"), [(12, 60), (64, 10), (9, 1000)])
def test_a_bid_costs_half_a_byte_for_each_weight_and_two_bytes_more(columns, bids):
    model = team_model(0, columns, bids, 7)
    assert size_in_bytes(model.graph, model.features) - bids * ((columns + 1) // 2 + 2) in range(5)


def test_heavy_weights_cost_less_than_a_byte_each_and_zeros_can_cost_nothing():
    heavy, sparse = team_model(0, 64, 10, 15), team_model(0, 64, 10, 7, density=0.1)
    assert size_in_bytes(heavy.graph, heavy.features) < 0.85 * 640
    assert size_in_bytes(sparse.graph, sparse.features) < 0.2 * 640


@pytest.mark.parametrize("shape", MODELS)
def test_bytes_is_the_constant_data_of_the_linked_size_form(shape, tmp_path):
    model = MODELS[shape]()
    image = tmp_path / "m.elf"
    run(
        *["arm-none-eabi-gcc", "-mcpu=cortex-m0", "-mthumb", "-Os", "-ffunction-sections", "-fdata-sections"],
        *["-nostdlib", "-Wl,--gc-sections,--entry=m_predict_int"],
        *(emit_c(model, tmp_path, optimize="size"), "-o", image),
    )
    sections = dict(
        re.findall(r"^\.(text|rodata|data|bss) +(\d+)", run("arm-none-eabi-size", "-A", image), re.M)
    )
    code = int(sections.pop("text"))
    assert {name: int(size) for name, size in sections.items() if int(size)} == {
        "rodata": size_in_bytes(model.graph, model.features)
    }
    # The random models alone have every kind of step, scaling and rounding at once.
    assert code <= 400 or shape in ("mixed", "differences", "teams")
