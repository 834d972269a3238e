"""The graph as SVG. Graphviz places empty boxes, so no font and none of the user's text reach it."""

import pygraphviz
from jinja2 import Environment, PackageLoader, StrictUndefined
from rich.cells import cell_len

from dapgc.model import Model
from dapgc.views.conditions import Condition, conditions
from dapgc.views.picture import Arrow, Box, Detail, boxes_and_arrows, colour, legend_boxes

_POINTS_AN_INCH = 72
_CHARACTER_WIDTH, _LINE_HEIGHT, _PADDING, _MARGIN = 7.3, 15, 6, 12
_MOST_NODES_IN_FULL = 40
_FULL = Detail(width=32, lines=4)
# Drawn in full, a large graph is hundreds of layers deep, with too many long edges to follow any.
_COMPACT = Detail(width=22, lines=2, as_tree=True)


_TEMPLATES = Environment(
    loader=PackageLoader("dapgc.templates", ""),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def fill(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"report/{template}.j2").render(values)


def svg(model: Model, most_nodes: int = 25) -> str:
    """A picture that fits a notebook. Of a larger graph it shows the nodes that most rows pass."""
    return draw(model, conditions(model), most_nodes, linked=False)


def draw(model: Model, found: list[Condition], most_nodes: int, linked: bool) -> str:
    """With `linked`, each node or team leads to the element `node-N` of the page around it."""
    count = len(model.graph.vertices)
    shown = min(count, most_nodes)
    detail = _FULL if shown <= _MOST_NODES_IN_FULL else _COMPACT
    boxes, arrows = boxes_and_arrows(model, found, detail, most_nodes)
    boxes += [] if linked else legend_boxes(model)
    layout = _layout(boxes, arrows)
    _, _, right, top = map(float, layout.graph_attr["bb"].split(","))

    def point(text: str) -> tuple[float, float]:
        x, y = map(float, text.split(",")[-2:])
        return round(x + _MARGIN, 1), round(top - y + _MARGIN, 1)

    def course(arrow: Arrow) -> tuple[str, float, float]:
        """SVG path data, and the place for a caption."""
        tip, *curve = map(point, layout.get_edge(arrow.tail, arrow.head, arrow.answer).attr["pos"].split())
        first, *rest = (f"{x},{y}" for x, y in curve)
        return f"M{first}C{' '.join(rest)}L{tip[0]},{tip[1]}", *_near_start(curve)

    return fill(
        "graph",
        boxes=[(box, *point(layout.get_node(box.name).attr["pos"]), *_size(box)) for box in boxes],
        arrows=[(arrow, *course(arrow)) for arrow in arrows],
        width=round(right + 2 * _MARGIN),
        height=round(top + 2 * _MARGIN),
        left_out=count - shown,
        has_teams=bool(model.graph.teams),
        shown=shown,
        linked=linked,
        colour=colour,
        line_height=_LINE_HEIGHT,
    )


def _size(box: Box) -> tuple[float, float]:
    width = round(max(map(cell_len, box.lines)) * _CHARACTER_WIDTH + 2 * _PADDING)
    return max(width, 30), len(box.lines) * _LINE_HEIGHT + _PADDING


def _layout(boxes: list[Box], arrows: list[Arrow]) -> pygraphviz.AGraph:
    graph = pygraphviz.AGraph(directed=True, strict=False, nodesep=0.2, ranksep=0.6)
    graph.node_attr.update(shape="box", fixedsize=True, label="")
    graph.edge_attr.update(arrowsize=0.3)
    for box in boxes:
        width, height = _size(box)
        graph.add_node(box.name, width=width / _POINTS_AN_INCH, height=height / _POINTS_AN_INCH)
    for arrow in arrows:
        graph.add_edge(arrow.tail, arrow.head, key=arrow.answer, weight=round(arrow.width))
    graph.layout("dot")
    return graph


def _near_start(curve: list[tuple[float, float]]) -> tuple[float, float]:
    """The middle of a spline's first cubic piece."""
    x, y = (round((a + 3 * b + 3 * c + d) / 8, 1) for a, b, c, d in zip(*curve[:4], strict=True))
    return x, y
