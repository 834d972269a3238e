"""A model's size and accuracy, as data and as text."""

from typing import Any

from msgspec import structs

from dapgc.limits import LATENCY_UNITS
from dapgc.lowering import size_of
from dapgc.model import Build, Model
from dapgc.model.graph import Graph, instructions_at
from dapgc.views.importance import channel_importance, importance
from dapgc.views.legend import meaning, window_text
from dapgc.views.metrics import estimate, estimated_alarms
from dapgc.views.text import aligned, column_name, decimal_share, percent, wrapped
from dapgc.wording import counted

OUT_OF_TIME = "The time limit cut the search short: more time may give a better model."
_MOST_CHANNELS_NAMED = 12


def summary(model: Model) -> dict[str, Any]:
    slots, inputs, training = model.schema.slots, model.input_schema.slots, model.training
    points = front(model)
    return {
        **points[model.chosen],
        "inputs": [slot.name for slot in inputs],
        "used_inputs": [inputs[index].name for index in model.used_inputs],
        "importance": {slots[index].name: share for index, share in importance(model).items()},
        **_stream_facts(model),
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
        **structs.asdict(model.deployment),
        "latency_unit": LATENCY_UNITS.get(model.deployment.chip or ""),
        "front": points,
    }


def _stream_facts(model: Model) -> dict[str, Any]:
    if not (stream := model.stream):
        return {}
    return {
        "window": stream.window,
        "hop": stream.hop,
        "channels": [stream.slots[channel.slot].name for channel in stream.channels],
        "channel_importance": {
            stream.slots[at].name: share for at, share in channel_importance(model).items()
        },
        "measures": {
            model.schema.slots[at].name: meaning(stream, stream.measures[at]) for at in model.used_slots
        },
    }


def front(model: Model) -> list[dict[str, Any]]:
    """A stream's sizes and paths include its measures."""
    return [
        {
            "point": index,
            "bytes": size_of(own := model.at_point(index)),
            "nodes": len(point.graph.nodes),
            "teams": len(point.graph.teams),
            "bids": sum(len(team.bids) for team in point.graph.teams),
            "instructions": point.graph.instructions,
            "mean_path": _mean_path(point.graph, window_work := own.window_instructions),
            "longest_path": point.graph.longest_path + window_work,
            **(
                {
                    "window_instructions": window_work,
                    "used_channels": len(own.used_inputs),
                    "used_measures": len(own.used_slots),
                }
                if model.stream
                else {}
            ),
            "form": point.build and point.build.optimize,
            "flash": point.build and point.build.flash,
            "latency": point.build and point.build.latency,
            "score": point.score,
            "accuracy": found.accuracy if (found := estimate(model, point)) else None,
        }
        for index, point in enumerate(model.front)
    ]


def _mean_path(graph: Graph, window_work: int) -> float | None:
    """The instructions that a training row runs on average, if the graph has counted its rows."""
    if not graph.vertices:
        return float(window_work)
    run = sum(instructions_at(vertex) * sum(vertex.traffic) for vertex in graph.vertices)
    return round(window_work + run / rows, 1) if (rows := sum(graph.vertices[0].traffic)) else None


def build_text(chip: str, int_type: str, build: Build) -> str:
    form = f"the {build.optimize} form"
    if build.coded:
        form += f", with {build.coded:,} of its vertices as code,"
    return f"On {chip} with {int_type} inputs, {form} takes {build.costs(LATENCY_UNITS[chip])}."


def _cell(value: float | str | None) -> str:
    return "-" if value is None else value if isinstance(value, str) else f"{value:,}"


def front_rows(points: list[dict[str, Any]]) -> list[list[str]]:
    """The front as a table with its heading."""
    used = ["used_channels", "used_measures"] if "used_channels" in points[0] else []
    teams = ["teams", "bids"] if any(point["teams"] for point in points) else []
    sizes = ["point", "bytes", *used, "nodes", *teams, "instructions", "mean_path", "longest_path"]
    sizes += ["form", "flash", "latency"] if points[0]["form"] else []
    shares = ["accuracy"] if any(point["accuracy"] is not None for point in points) else []
    rows = [
        [*(_cell(p[key]) for key in sizes), decimal_share(p["score"]), *(percent(p[key]) for key in shares)]
        for p in points
    ]
    return [[key.removeprefix("used_").replace("_", " ") for key in (*sizes, "score", *shares)], *rows]


def _stream_lines(model: Model, size: str) -> list[str]:
    stream, window_work = model.stream, model.window_instructions
    assert stream
    channels = f"{len(model.used_inputs):,} of {counted(len(stream.channels), 'channel')}"
    ranked = channel_importance(model).items()
    shares = [f"{column_name(stream.slots[slot].name)} {percent(share)}," for slot, share in ranked]
    shares[_MOST_CHANNELS_NAMED:] = ["and others,"] * (len(shares) > _MOST_CHANNELS_NAMED)
    shares[-1:] = [last[:-1] + "." for last in shares[-1:]]
    return [
        window_text(stream),
        *wrapped(shares, start="Importance by channel: ", indent="  "),
        f"{size}, {counted(len(model.used_slots), 'measure')} of {channels}.",
        f"A window takes about {window_work + model.graph.longest_path:,} instructions at most, "
        f"{window_work:,} of them for its samples and measures.",
    ]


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
        f"{counted(chosen['instructions'], 'instruction')}"
    )
    columns = f"{len(model.used_slots):,} of {counted(len(model.schema.slots), 'column')}"
    plain = f"{size} (at most {chosen['longest_path']:,} a row), {columns}."
    ending, wanted = _stream_lines(model, size) if model.stream else [plain], model.deployment
    if wanted.chip and model.point.build:
        ending.append(build_text(wanted.chip, wanted.int_type, model.point.build))
    ending += [OUT_OF_TIME] * model.training.ran_out_of_time
    return "\n".join(["\n\n".join("\n".join(lines) for lines in sections), *ending]).lstrip("\n")
