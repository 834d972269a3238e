"""An Arduino library: the C, its properties, and a sketch that calls it."""

from collections.abc import Sequence

from dapgc.emit.c.sources import render_c
from dapgc.emit.c.stream_sources import render_c_stream
from dapgc.emit.emit_options import EmitOptions, KnownAnswer
from dapgc.emit.interface import interface, readers
from dapgc.emit.templates import fill_in
from dapgc.errors import DapgcError
from dapgc.lowering.measure_table import StreamPlan
from dapgc.lowering.plan import Plan
from dapgc.model.schema import Kind

# By the library specification.
_LONGEST_NAME = 63


def render_library(
    plan: Plan | StreamPlan, options: EmitOptions, traced: bool, answers: Sequence[KnownAnswer]
) -> dict[str, str]:
    name, model, slots = options.name, plan.model, plan.model.input_schema.slots
    if len(name) > _LONGEST_NAME:
        raise DapgcError(f"a library's name has at most {_LONGEST_NAME} characters: choose another --name")
    if isinstance(plan, StreamPlan):
        sources, graph = render_c_stream(plan, options, traced, answers), plan.inner
    else:
        sources, graph = render_c(plan, options, traced, answers), plan
    domains = {slot: reader.domain for reader in readers(plan) for slot in reader.slots}
    # Whoever chose a narrow type has readings of that type.
    suffix, constants = "_int" * (options.int_type != "int32"), interface(model.input_schema, domains)
    readings, categories = [], iter(constants["categories"])
    for index, (slot, (constant, _, comment)) in enumerate(zip(slots, constants["slots"], strict=True)):
        own = [next(categories)[0] for _ in slot.categories]
        if index in domains and slot.kind is Kind.CATEGORY:
            readings.append((constant, f"{name.upper()}_{own[0]}" if own else 0, comment))
        elif index in domains:
            middle = sum(domains[index]) // 2
            value = middle if suffix else f"{middle * slot.unit:.4g}"
            readings.append((constant, value, comment if suffix else comment.rpartition(": ")[0]))
    values = {"model": model, "p": name, "P": name.upper(), "suffix": suffix, "self_test": bool(answers)}
    return {
        f"{name}/library.properties": fill_in("arduino/properties.j2", graph, **values),
        **{f"{name}/src/{file}": text for file, text in sources.items()},
        f"{name}/examples/classify/classify.ino": fill_in(
            "arduino/sketch.j2", graph, **values, readings=readings
        ),
    }
