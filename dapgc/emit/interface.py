"""What a caller in C or Rust sees: named constants, units and the integer type."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from dapgc.emit.emit_options import INT_TYPES, check_columns
from dapgc.emit.names import c_comment, constant_word, distinct
from dapgc.lowering.measure_table import StreamPlan
from dapgc.lowering.plan import Plan
from dapgc.model import Model
from dapgc.model.features import Feature
from dapgc.model.schema import UNSEEN, Kind, Schema, Slot
from dapgc.model.stream import Channel


class IntegerRange(NamedTuple):
    """The readings that the integer entry point can take, and the values that stand for none."""

    lowest: int
    highest: int
    missing: int | None
    unseen: int


def integer_range(model: Model, int_type: str) -> IntegerRange:
    """A signed type's lowest value is missing, unless a column in use reached it in training.

    Then it is a reading in every column, since a sensor that saturates on one axis may do so on another.
    """
    lowest, highest = INT_TYPES[int_type]
    if not lowest:
        return IntegerRange(0, highest, None, highest)
    used, features = set(model.used_inputs), model.stream.channels if model.stream else model.features
    if any(feature.domain[0] <= lowest for feature in features if used.intersection(feature.slots)):
        return IntegerRange(lowest, highest, None, UNSEEN)
    return IntegerRange(lowest + 1, highest, lowest, UNSEEN)


def readers(plan: Plan | StreamPlan) -> list[Feature | Channel]:
    """What reads the inputs."""
    return (
        [*plan.stream.channels]
        if isinstance(plan, StreamPlan)
        else [each.feature for each in plan.values.values()]
    )


def checked_range(plan: Plan | StreamPlan, int_type: str) -> IntegerRange:
    """Refuses a type that cannot hold every value that the plan tells apart."""
    integers = integer_range(plan.model, int_type)
    check_columns(plan.model.input_schema, readers(plan), int_type, integers.lowest, integers.highest)
    return integers


def interface(schema: Schema, used_slots: Iterable[int]) -> dict[str, Any]:
    """Each constant is its name without the prefix, its value and a comment."""
    used = set(used_slots)
    words = distinct(constant_word(slot.name, index) for index, slot in enumerate(schema.slots))
    columns = list(zip(words, schema.slots, strict=True))
    categories = [(word, code, text) for word, slot in columns for code, text in enumerate(slot.categories)]
    category_names = distinct(f"{word}_{constant_word(text, code)}" for word, code, text in categories)
    class_names = distinct(constant_word(label, index) for index, label in enumerate(schema.labels))
    return {
        "slots": [
            (f"SLOT_{word}", index, f"{c_comment(slot.name)}: {_meaning(slot, index in used)}")
            for index, (word, slot) in enumerate(columns)
        ],
        "exponents": [(word, slot.exponent) for word, slot in columns if slot.kind is Kind.NUMBER],
        "categories": [
            (f"CATEGORY_{name}", code, c_comment(text))
            for name, (_, code, text) in zip(category_names, categories, strict=True)
        ],
        "classes": [
            (f"CLASS_{name}", index, c_comment(schema.labels[index]))
            for index, name in enumerate(class_names)
        ],
    }


def _meaning(slot: Slot, used: bool) -> str:
    if slot.kind is Kind.IGNORED:
        return "never read"
    if slot.kind is Kind.CATEGORY:
        unit = "category"
    elif not slot.exponent:
        unit = "integer = value"
    else:
        sign, power = "*" if slot.exponent < 0 else "/", abs(slot.exponent)
        unit = f"integer = value {sign} {2**power if power < 31 else f'2^{power}'}"
    return unit if used else f"{unit}; not read by this model"
