"""A model's size and accuracy, as data and as text."""

from typing import Any

from dapgc.lowering import size_in_bytes
from dapgc.model import Model
from dapgc.views.importance import importance
from dapgc.views.metrics import estimate, estimated_alarms
from dapgc.views.text import aligned, decimal_share, percent
from dapgc.wording import counted

OUT_OF_TIME = "The time limit cut the search short: more time may give a better model."


def summary(model: Model) -> dict[str, Any]:
    slots, training = model.schema.slots, model.training
    points = front(model)
    return {
        **points[model.chosen],
        "inputs": [slot.name for slot in slots],
        "used_inputs": [slots[index].name for index in model.used_slots],
        "importance": {slots[index].name: share for index, share in importance(model).items()},
        "target": model.schema.target,
        "labels": list(model.schema.labels),
        "hash": model.hash,
        "interface_hash": model.interface_hash,
        "method": training.method,
        "seed": training.seed,
        "rows": training.rows,
        "estimate": training.estimate,
        "ran_out_of_time": training.ran_out_of_time,
        "operating_point": (alarms := estimated_alarms(model)) and alarms.as_json(),
        "front": points,
    }


def front(model: Model) -> list[dict[str, Any]]:
    return [
        {
            "point": index,
            "bytes": size_in_bytes(point.graph, model.features),
            "nodes": len(point.graph.nodes),
            "teams": len(point.graph.teams),
            "bids": sum(len(team.bids) for team in point.graph.teams),
            "instructions": point.graph.instructions,
            "longest_path": point.graph.longest_path,
            "score": point.score,
            "accuracy": found.accuracy if (found := estimate(model, point)) else None,
        }
        for index, point in enumerate(model.front)
    ]


def front_rows(points: list[dict[str, Any]]) -> list[list[str]]:
    """The front as a table with its heading."""
    teams = ["teams", "bids"] if any(point["teams"] for point in points) else []
    sizes = ["point", "bytes", "nodes", *teams, "instructions", "longest_path"]
    shares = ["accuracy"] if any(point["accuracy"] is not None for point in points) else []
    rows = [
        [*(f"{p[key]:,}" for key in sizes), decimal_share(p["score"]), *(percent(p[key]) for key in shares)]
        for p in points
    ]
    return [[key.replace("_", " ") for key in (*sizes, "score", *shares)], *rows]


def training_text(model: Model) -> str:
    points = front(model)
    sections = []
    if len(points) > 1:
        marks = ["", *("<- chosen" if index == model.chosen else "" for index in range(len(points)))]
        rows = [[*row, mark] for row, mark in zip(front_rows(points), marks, strict=True)]
        sections.append(["Size against accuracy (the choice goes by score):", *aligned(rows, ">")])
    if found := estimate(model, model.point):
        sections += [found.class_lines(), found.headline()]
    elif alarms := estimated_alarms(model):
        sections.append(alarms.lines())
    chosen = points[model.chosen]
    parts = [counted(chosen["nodes"], "node")] if chosen["nodes"] or not chosen["teams"] else []
    if chosen["teams"]:
        parts.append(f"{counted(chosen['teams'], 'team')} with {chosen['bids']:,} bids")
    size = (
        f"Size {counted(chosen['bytes'], 'byte')}: {', '.join(parts)}, "
        f"{counted(chosen['instructions'], 'instruction')} (at most {chosen['longest_path']:,} a row), "
        f"{len(model.used_slots):,} of {counted(len(model.schema.slots), 'column')}."
    )
    ending = [size, OUT_OF_TIME] if model.training.ran_out_of_time else [size]
    return "\n".join(["\n\n".join("\n".join(lines) for lines in sections), *ending]).lstrip("\n")
