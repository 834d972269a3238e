"""Telling the user how a table was read."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dapgc.model.schema import Kind, Schema
from dapgc.views.text import printable
from dapgc.wording import counted

if TYPE_CHECKING:
    from dapgc.table import Table

_MOST_LINES = 24
_WIDEST_NAME = 40


def describe(table: Table, windows: str = "") -> list[str]:
    """A line for each column or, on a wide table, for each set of columns that were read alike.

    `windows` says what a log's samples make.
    """
    schema = table.schema
    labels = _some([printable(label) for label in schema.labels], 6)
    lines = [
        f"Read {len(table):,} rows and {len(schema.slots) + 1:,} columns. "
        f"The target {schema.target!r} has {len(schema.labels):,} classes: {labels}."
    ]
    if windows:
        names = [printable(slot.name) for slot in schema.slots if slot.kind is Kind.NUMBER]
        lines.append(f"The rows are samples of {counted(len(names), 'channel')}: {_some(names, 12)}.")
        lines.append(f"They make {windows}.")
    entries = [(printable(s.name), reading) for s, reading in zip(schema.slots, table.readings, strict=True)]
    if len(entries) > _MOST_LINES:
        entries = _grouped(table)
    width = min(_WIDEST_NAME, max(len(name) for name, _ in entries))
    lines += [f"  {name:{width}}  {printable(reading)}" for name, reading in entries]
    return lines + [printable(note) for note in table.notes]


def interface_changes(earlier: Schema | None, schema: Schema) -> list[str]:
    """What a table read like an `earlier` model adds to the codes that its callers know."""
    if earlier is None:
        return []
    added = {"the target has new classes": schema.labels[len(earlier.labels) :]}
    for old, new in zip(earlier.slots, schema.slots, strict=True):
        added[f"column {new.name!r} has new categories"] = new.categories[len(old.categories) :]
    return [
        f"The interface changes: {what}, numbered after the old ones: {_some(list(map(repr, names)), 8)}."
        for what, names in added.items()
        if names
    ]


def _grouped(table: Table) -> list[tuple[str, str]]:
    slots = table.schema.slots
    # A column that is not learned from is always worth its reason.
    by_kind = [
        reading if slot.kind is Kind.IGNORED else slot.kind.value
        for slot, reading in zip(slots, table.readings, strict=True)
    ]
    for phrases in table.readings, by_kind, [slot.kind.value for slot in slots]:
        if len(set(phrases)) <= _MOST_LINES:
            break
    groups: dict[str, list[str]] = {}
    for slot, phrase in zip(slots, phrases, strict=True):
        groups.setdefault(phrase, []).append(printable(slot.name))
    return [(_some(names, 3), phrase) for phrase, names in groups.items()]


def _some(names: list[str], most: int) -> str:
    if len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[: most - 1])} and {len(names) - most + 1:,} more"
