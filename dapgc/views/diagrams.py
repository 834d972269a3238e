"""The graph as source text for Graphviz and for Mermaid."""

import re

from dapgc.model import Model
from dapgc.views.conditions import conditions
from dapgc.views.picture import Arrow, Box, Detail, boxes_and_arrows, colour, legend_boxes

_DETAIL = Detail(width=40, lines=8)


def dot(model: Model) -> str:
    boxes, arrows = _elements(model)
    lines = ['node [shape=box, fontname="Helvetica"]', 'edge [fontname="Helvetica", fontsize=11]']
    for box in boxes:
        label = r"\n".join(map(_dot_text, box.lines))
        style = "" if box.label is None else f', style="rounded,filled", fillcolor="{colour(box.label)}"'
        lines.append(f'{box.name} [label="{label}"{style}]')
    for arrow in arrows:
        lines.append(f'{arrow.tail} -> {arrow.head} [label=" {arrow.caption}", penwidth={arrow.width}]')
    return "\n".join(["digraph model {", *(f"  {line};" for line in lines), "}"])


def mermaid(model: Model) -> str:
    boxes, arrows = _elements(model)
    lines = []
    for box in boxes:
        label = "<br>".join(map(_mermaid_text, box.lines))
        lines.append(
            f'{box.name}["{label}"]' if box.label is None else f'{box.name}(["{label}"]):::c{box.label}'
        )
    lines += [f'{arrow.tail} -->|"{arrow.caption}"| {arrow.head}' for arrow in arrows]
    lines += [f"linkStyle {index} stroke-width:{arrow.width}px" for index, arrow in enumerate(arrows)]
    labels = sorted({box.label for box in boxes if box.label is not None})
    lines += [f"classDef c{label} fill:{colour(label)},color:#000" for label in labels]
    return "\n".join(["flowchart TD", *(f"  {line}" for line in lines)])


def _elements(model: Model) -> tuple[list[Box], list[Arrow]]:
    boxes, arrows = boxes_and_arrows(model, conditions(model), _DETAIL, len(model.graph.vertices))
    return boxes + legend_boxes(model), arrows


def _dot_text(text: str) -> str:
    """Graphviz expands both backslash escapes and character entities in a label."""
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def _mermaid_text(text: str) -> str:
    """Mermaid reads HTML, Markdown, TeX and icon names in a label, so most punctuation becomes an entity."""
    return re.sub(r"[^\w ().,=/+-]|(?<![^\W_])_|_(?![^\W_])", lambda match: f"#{ord(match[0])};", text)
