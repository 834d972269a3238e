"""Pictures of the graph, and users' text in every view."""

import re
from xml.etree import ElementTree

import pygraphviz
import pytest

from dapgc.model.graph import Leaf
from dapgc.views.diagrams import dot, mermaid
from dapgc.views.drawing import svg
from dapgc.views.explain import explain
from dapgc.views.report import report
from dapgc.views.rules import programs, rules
from dapgc.views.summary import training_text
from dapgc.views.text import column_name, printable, value_name
from tests.random_models import random_model
from tests.views_models import AWKWARD, evaluated, fitted_tree, with_awkward_names


def texts(picture):
    return [each.text for each in ElementTree.fromstring(picture).iter("{http://www.w3.org/2000/svg}text")]


def expected_edges(model):
    """A tree's rules all have the form `x >= t`, so yes leads above."""
    inner = (
        (f"n{index}", f"{answer}: {rows:,}", f"n{successor}")
        for index, node in enumerate(model.graph.nodes)
        for answer, rows, successor in zip(("no", "yes"), node.traffic, node.successors, strict=True)
        if not isinstance(successor, Leaf)
    )
    return set(inner)


def test_dot_and_mermaid_have_the_graphs_edges():
    _, model = fitted_tree(20)
    graph = pygraphviz.AGraph(string=dot(model))
    from_dot = {(edge[0], edge.attr["label"].strip(), edge[1]) for edge in graph.edges()}
    assert from_dot == set(re.findall(r'(\w+) -->\|"(.*)"\| (\w+)', mermaid(model)))
    assert len(from_dot) == 40
    assert {edge for edge in from_dot if "_" not in edge[2]} == expected_edges(model)
    by_traffic = sorted(graph.edges(), key=lambda edge: int(re.sub(r"\D", "", edge.attr["label"])))
    widths = [float(edge.attr["penwidth"]) for edge in by_traffic]
    assert widths == sorted(widths) and widths[-1] > 2 * widths[0]


def test_labels_come_out_of_each_picture_as_written():
    model = with_awkward_names(fitted_tree(20, classes=6)[1])
    expected = {printable(model.schema.labels[leaf.label]) for leaf in model.graph.leaves()}
    assert len(expected) == len(AWKWARD)
    assert expected <= set(texts(svg(model)))
    assert expected <= set(texts(pygraphviz.AGraph(string=dot(model)).draw(format="svg", prog="dot")))
    leaves = re.findall(r'\(\["([\w ().,=/+#;-]*)"\]\)', mermaid(model))
    assert expected == {re.sub(r"#(\d+);", lambda match: chr(int(match[1])), leaf) for leaf in leaves}


@pytest.mark.parametrize("seed", range(4))
def test_no_control_character_leaves_any_view(seed):
    nodes, teams = (0, 1) if seed == 3 else (12, seed)
    graph = random_model(seed, nodes=nodes, classes=6, differences=seed > 0, teams=teams)
    model = with_awkward_names(fitted_tree(20, classes=6)[1] if seed == 1 else graph)
    shown = [view(model) for view in (rules, programs, dot, mermaid, svg, training_text, report)]
    shown.append(explain(model, [1] * 8).text())
    for labels in (AWKWARD, [label + "+" * count for label in AWKWARD for count in range(9)]):
        shown.append(evaluated(labels, [4, 4, 0], [4, 0, 4]).text())
    assert all(text.replace("\n", "").isprintable() for text in shown)


def test_names_that_could_be_misread_are_quoted():
    names = ["flipper_mm", "Sepal.Length", "größe", "capital-gain", "7", "min", "a b", "", "a\\n", "a\n"]
    assert " ".join(map(column_name, names)) == (
        r'flipper_mm Sepal.Length größe "capital-gain" "7" "min" "a b" "" "a\\n" "a\n"'
    )
    assert " ".join(map(value_name, ["Never-married", "-1", "missing", "<=50K"])) == (
        'Never-married -1 "missing" "<=50K"'
    )


def test_a_large_graph_is_drawn_in_part_and_says_so():
    found = texts(svg(fitted_tree(200)[1]))
    assert len([text for text in found if re.fullmatch(r"node \d+", text)]) == 25
    assert found[-1] == "The 25 busiest of 200 nodes."


def test_a_model_without_nodes_is_one_box():
    model = random_model(0, nodes=0)
    assert texts(svg(model)) == [f"c{model.graph.root.label}"]
    assert len(pygraphviz.AGraph(string=dot(model))) == 1
