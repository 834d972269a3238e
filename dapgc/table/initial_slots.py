"""The slots that a source starts with, from the options or from an earlier schema."""

from dapgc.errors import DapgcError
from dapgc.model.schema import Kind, Schema, Slot
from dapgc.table.infer.looks import names_subjects
from dapgc.table.matching import find_slots
from dapgc.table.pending import PendingSlot
from dapgc.table.source import Source
from dapgc.table.spelling import fold, quoted
from dapgc.table.types import ReadOptions


def options_by_column(source: Source, options: ReadOptions) -> dict[int, str]:
    """The option that names each column. The group may also be what tells recordings apart."""
    for name in source.names:
        source.find(name)  # Refuses duplicates.
    given: dict[int, str] = {}
    for role, names in {
        "drop": options.drop,
        "categorical": options.categorical,
        "numeric": options.numeric,
        "weight": [options.weight] if options.weight else [],
        "group": [options.group] if options.group else [],
        "recording": [options.recording]
        if options.recording and fold(options.recording) != fold(options.group or "")
        else [],
    }.items():
        for name in [names] if isinstance(names, str) else names:
            if given.setdefault(column := source.require(name, f"for --{role}"), role) != role:
                raise DapgcError(f"column {quoted(name)} is given to both --{given[column]} and --{role}")
    return given


def fresh_inputs(source: Source, roles: dict[int, str], target: int | None) -> list[PendingSlot]:
    inputs = []
    for column, name in enumerate(source.names):
        role = roles.get(column, "categorical" if column in source.declared_categories else None)
        kind = Kind.CATEGORY if role == "categorical" else Kind.NUMBER
        each = PendingSlot(Slot(name, kind), column, settled=role is not None, vouched=column in roles)
        if role in ("drop", "weight", "group", "recording"):
            each.ignore("dropped" if role == "drop" else f"{role}s")
            each.column = None
        if column != target:
            inputs.append(each)
    return inputs


def inputs_like(source: Source, options: ReadOptions, like: Schema) -> list[PendingSlot]:
    """An ignored column is read too if it may be the group again, or may cut a stream."""
    used = [index for index, slot in enumerate(like.slots) if slot.kind is not Kind.IGNORED]
    columns = find_slots(source, like, used)
    vouched = {source.find(name) for name in (*options.categorical, *options.numeric)}
    inputs = []
    for index, slot in enumerate(like.slots):
        may_matter = options.stream or names_subjects(slot.name)
        column = columns.get(index, source.find(slot.name) if may_matter else None)
        inputs.append(PendingSlot(slot, column, settled=True, vouched=index in columns and column in vouched))
    return inputs
