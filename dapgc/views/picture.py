"""What every picture of a graph shows, whatever draws it."""

import colorsys
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

from dapgc.model import Model
from dapgc.model.graph import Graph, Leaf, Team, vertex_name
from dapgc.views.bids import HIGHEST_WINS, bid_formula
from dapgc.views.conditions import Condition
from dapgc.views.folding import FormulaBuilder
from dapgc.views.legend import legend, legend_lines
from dapgc.views.text import cell_name, shortened, wrapped
from dapgc.wording import counted

_THINNEST, _THICKEST = 0.8, 8.0
_GOLDEN_TURN = 0.381966
_MOST_BOXES_UNDER_A_TEAM = 5
_LEGEND_WIDTH = 72


@dataclass(frozen=True)
class Box:
    """A question, a team, a leaf or a bid with its class, or a pointer to what is elsewhere or left out."""

    name: str
    lines: list[str]
    node: int | None = None
    label: int | None = None
    is_pointer: bool = False


@dataclass(frozen=True)
class Arrow:
    """`node` is the node or team that it leads to, if it is not a leaf."""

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
    if isinstance(graph.root, Leaf):
        return [_leaf_box(model, "answer", graph.root, detail)], []
    shown, vertices, builder = _busiest(graph, most_nodes), graph.vertices, FormulaBuilder(model)
    nodes = [index for index in sorted(shown) if index < len(found)]
    edges = [(rows, index, onward) for index in nodes for onward, rows in found[index].branches]
    main_parent = {
        onward: index for _, index, onward in sorted(edges, key=itemgetter(0)) if isinstance(onward, int)
    }
    boxes: list[Box] = []
    links: list[tuple[str, str, int | None, str, int]] = []
    for index in sorted(shown):
        if isinstance(team := vertices[index], Team):
            boxes.append(Box(f"n{index}", [f"team {index}", HIGHEST_WINS], index))
            for box, rows in _bid_boxes(model, index, team, detail, builder):
                boxes.append(box)
                links.append((f"n{index}", box.name, None, "wins", rows))
            continue
        boxes.append(Box(f"n{index}", _question(index, found[index], detail), index))
        for answer, (successor, rows) in zip(("yes", "no"), found[index].branches, strict=True):
            head = f"n{index}_{answer}"
            if isinstance(successor, Leaf):
                boxes.append(_leaf_box(model, head, successor, detail))
            elif successor in shown and (main_parent[successor] == index or not detail.as_tree):
                head = f"n{successor}"
            else:
                boxes.append(Box(head, [f"to {vertex_name(graph, successor)}"], successor, is_pointer=True))
            links.append((f"n{index}", head, successor if isinstance(successor, int) else None, answer, rows))
    busiest = max(1, *(link[-1] for link in links))
    widths = (_THINNEST + (_THICKEST - _THINNEST) * math.sqrt(link[-1] / busiest) for link in links)
    return boxes, [Arrow(*link, round(width, 1)) for link, width in zip(links, widths, strict=True)]


def legend_boxes(model: Model) -> list[Box]:
    """For a picture that stands alone, what a stream's measures mean."""
    lines = [line.strip() for line in legend_lines(legend(model), _LEGEND_WIDTH)]
    return [Box("legend", lines)] if lines else []


def _leaf_box(model: Model, name: str, leaf: Leaf, detail: Detail, more: Sequence[str] = ()) -> Box:
    name_of_class = shortened(cell_name(model.schema.labels[leaf.label]), detail.width)
    return Box(name, [name_of_class, *more], label=leaf.label)


def _bid_boxes(
    model: Model, index: int, team: Team, detail: Detail, builder: FormulaBuilder
) -> Iterator[tuple[Box, int]]:
    """With the rows that each won. Of a large team, all but the busiest bids share one box."""
    places = sorted(range(len(team.bids)), key=lambda place: -team.bids[place].traffic)
    rest = places[_MOST_BOXES_UNDER_A_TEAM - 1 :] if len(places) > _MOST_BOXES_UNDER_A_TEAM else []
    for place in sorted(set(places) - set(rest)):
        bid, (first, *parts), caveat = bid_formula(team.bids[place], builder)
        lines = _fitted([f"bids {'about ' * bool(caveat)}{first}", *parts], (), detail)
        yield _leaf_box(model, f"n{index}_{place}", bid.leaf, detail, lines), bid.traffic
    if rest:
        box = Box(f"n{index}_rest", [counted(len(rest), "more bid")], index, is_pointer=True)
        yield box, sum(team.bids[place].traffic for place in rest)


def colour(label: int) -> str:
    """A pale colour, far in hue from those of the classes next to it."""
    channels = colorsys.hls_to_rgb((0.57 + label * _GOLDEN_TURN) % 1, 0.86 - 0.06 * (label // 8 % 2), 0.7)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


def _busiest(graph: Graph, count: int) -> set[int]:
    """A connected part of the graph, grown from the root towards the most rows."""
    vertices = graph.vertices
    if count >= len(vertices):
        return set(range(len(vertices)))
    shown: set[int] = set()
    frontier = {0}
    while frontier and len(shown) < count:
        index = max(frontier, key=lambda index: (sum(vertices[index].traffic), -index))
        shown.add(index)
        frontier |= {successor for successor in vertices[index].successors if isinstance(successor, int)}
        frontier -= shown
    return shown


def _question(index: int, condition: Condition, detail: Detail) -> list[str]:
    """A title and the rule."""
    parts, ending = (
        (condition.parts[:-1], condition.parts[-1:]) if condition.folded else (condition.parts, ())
    )
    return [f"node {index}" + ", approximate" * bool(condition.caveat), *_fitted(parts, ending, detail)]


def _fitted(parts: Sequence[str], ending: Sequence[str], detail: Detail) -> list[str]:
    """A formula that is too long loses its least terms, but keeps its ending."""
    width = detail.width

    def lines(count: int) -> list[str]:
        pieces = [piece for part in parts[:count] for piece in _pieces(part, width)]
        return wrapped([*pieces, *[f"({len(parts) - count} more)"] * (count < len(parts)), *ending], width)

    count = 1
    while count < len(parts) and len(lines(count + 1)) <= detail.lines:
        count += 1
    return lines(count)


def _pieces(part: str, width: int) -> list[str]:
    """A long part is cut short, and may break at any space but the one after an operator."""
    return [part] if len(part) <= width else re.split(r"(?<![<>=+-]) ", shortened(part, 3 * width))
