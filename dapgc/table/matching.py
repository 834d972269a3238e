"""Finding a model's slots among a source's columns."""

from collections.abc import Sequence
from dataclasses import replace

from dapgc.errors import DapgcError
from dapgc.model.schema import UNSEEN, Schema
from dapgc.table.columns import Texts
from dapgc.table.source import Source, made_up_names
from dapgc.table.spelling import listed
from dapgc.table.vocabulary import label_key, lookup
from dapgc.wording import counted


def name_by_position(source: Source, schema: Schema) -> Source:
    """Columns without names are the slots in order, with or without the target among them."""
    names = [slot.name for slot in schema.slots]
    if source.aliases and set(names) <= set(source.aliases):
        return replace(source, names=list(source.aliases), named=True, aliases=())
    if source.named:
        return source
    if len(source.names) == len(names) + 1:
        names.insert(_target_position(source, schema), schema.target)
    elif len(source.names) != len(names):
        raise DapgcError(
            f"the data has {counted(len(source.names), 'column')} without names, "
            f"but the model takes {len(names)}: {listed(names)}"
        )
    return replace(source, names=names, named=True)


def _target_position(source: Source, schema: Schema) -> int:
    positions = range(len(source.names))
    if schema.target in made_up_names(positions):
        return made_up_names(positions).index(schema.target)
    ends = (positions[-1], 0)
    chunk = next(source.chunks(ends), None)
    labels = lookup(schema.labels, label_key)
    found = [
        end
        for end in ends
        if chunk
        and all(not text or labels.find(text) != UNSEEN for text in Texts.of(chunk.column(end)).values)
    ]
    if len(found) != 1:
        raise DapgcError(
            f"the data has {len(positions)} columns without names, but the model takes {len(schema.slots)}, "
            "and it is not clear which holds the labels; add a header"
        )
    return found[0]


def find_slots(source: Source, schema: Schema, needed: Sequence[int]) -> dict[int, int]:
    """The column of each needed slot."""
    exact = {slot.name for slot in schema.slots} | {schema.target}
    columns, absent = {}, []
    for slot in needed:
        name = schema.slots[slot].name
        column = source.find(name)
        # With slots x and X, column X cannot stand in for x.
        if column is None or (source.names[column] != name and source.names[column] in exact):
            absent.append(name)
        else:
            columns[slot] = column
    if len(absent) == 1 and set(source.names) - exact:
        others = [name for name in source.names if name not in exact]
        Source(others, source.chunks).require(absent[0], "that the model needs")
    if absent:
        raise DapgcError(f"the model needs columns that are absent: {listed(absent)}")
    return columns
