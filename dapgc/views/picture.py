"""What every picture of a graph shows, whatever draws it."""

import colorsys
import math
import re
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

from dapgc.model import Model
from dapgc.model.graph import Graph, Leaf
from dapgc.views.conditions import Condition
from dapgc.views.text import cell_name, shortened, wrapped

_THINNEST, _THICKEST = 0.8, 8.0
_GOLDEN_TURN = 0.381966


@dataclass(frozen=True)
class Box:
    """A question, a leaf with its class, or a pointer to a node that is elsewhere or left out."""

    name: str
    lines: list[str]
    node: int | None = None
    label: int | None = None
    is_pointer: bool = False


@dataclass(frozen=True)
class Arrow:
    """`node` is the node that it leads to, if it is not a leaf."""

    tail: str
    head: str
    node: int | None
    answer: str
    rows: int
    width: float

    @property
    def caption(self) -> str:
        return f"{self.answer}: {self.rows:,}" if self.rows else self.answer


class Detail(NamedTuple):
    """The room for a rule. With `as_tree`, only the busiest edge into a node is drawn all the way."""

    width: int
    lines: int
    as_tree: bool = False


def boxes_and_arrows(
    model: Model, found: list[Condition], detail: Detail, most_nodes: int
) -> tuple[list[Box], list[Arrow]]:
    """Each edge into a leaf gets a box of its own, which keeps edges short."""
    graph = model.graph

    def leaf_box(name: str, leaf: Leaf) -> Box:
        name_of_class = shortened(cell_name(model.schema.labels[leaf.label]), detail.width)
        return Box(name, [name_of_class], label=leaf.label)

    if isinstance(graph.root, Leaf):
        return [leaf_box("answer", graph.root)], []
    shown = _busiest(graph, most_nodes)
    edges = [(rows, index, onward) for index in sorted(shown) for onward, rows in found[index].branches]
    main_parent = {
        onward: index for _, index, onward in sorted(edges, key=itemgetter(0)) if isinstance(onward, int)
    }
    busiest = max(1, *(rows for node in graph.nodes for rows in node.traffic))
    boxes, arrows = [], []
    for index in sorted(shown):
        boxes.append(Box(f"n{index}", _question(index, found[index], detail.width, detail.lines), index))
        for answer, (successor, rows) in zip(("yes", "no"), found[index].branches, strict=True):
            head = f"n{index}_{answer}"
            if isinstance(successor, Leaf):
                boxes.append(leaf_box(head, successor))
            elif successor in shown and (main_parent[successor] == index or not detail.as_tree):
                head = f"n{successor}"
            else:
                boxes.append(Box(head, [f"to node {successor}"], successor, is_pointer=True))
            onward = successor if isinstance(successor, int) else None
            thickness = _THINNEST + (_THICKEST - _THINNEST) * math.sqrt(rows / busiest)
            arrows.append(Arrow(f"n{index}", head, onward, answer, rows, round(thickness, 1)))
    return boxes, arrows


def colour(label: int) -> str:
    """A pale colour, far in hue from those of the classes next to it."""
    channels = colorsys.hls_to_rgb((0.57 + label * _GOLDEN_TURN) % 1, 0.86 - 0.06 * (label // 8 % 2), 0.7)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


def _busiest(graph: Graph, count: int) -> set[int]:
    """A connected part of the graph, grown from the root towards the most rows."""
    if count >= len(graph.nodes):
        return set(range(len(graph.nodes)))
    shown: set[int] = set()
    frontier = {0}
    while frontier and len(shown) < count:
        index = max(frontier, key=lambda index: (sum(graph.nodes[index].traffic), -index))
        shown.add(index)
        frontier |= {successor for successor in graph.nodes[index].successors if isinstance(successor, int)}
        frontier -= shown
    return shown


def _question(index: int, condition: Condition, width: int, most_lines: int) -> list[str]:
    """A title and the rule. A formula that is too long loses its least terms, but keeps its threshold."""
    parts, ending = (
        (condition.parts[:-1], condition.parts[-1:]) if condition.folded else (condition.parts, ())
    )

    def lines(count: int) -> list[str]:
        pieces = [piece for part in parts[:count] for piece in _pieces(part, width)]
        return wrapped([*pieces, *[f"({len(parts) - count} more)"] * (count < len(parts)), *ending], width)

    count = 1
    while count < len(parts) and len(lines(count + 1)) <= most_lines:
        count += 1
    return [f"node {index}" + ", approximate" * bool(condition.caveat), *lines(count)]


def _pieces(part: str, width: int) -> list[str]:
    """A long part is cut short, and may break at any space but the one after an operator."""
    return [part] if len(part) <= width else re.split(r"(?<![<>=+-]) ", shortened(part, 3 * width))
