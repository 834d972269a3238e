"""What a C caller sees: named constants, units and the integer type."""

from itertools import islice
from typing import Any

from dapgc.emit.emit_options import INT_TYPES
from dapgc.emit.names import c_comment, constant_word, distinct
from dapgc.errors import DapgcError
from dapgc.lowering.plan import Plan
from dapgc.model.schema import Kind, Slot


def check_int_type(plan: Plan, int_type: str) -> None:
    """Refuse a type that cannot hold every value that the model tells apart."""
    lowest, highest = INT_TYPES[int_type]
    lowest += lowest < 0  # which stands for a missing value
    features = (value.feature for value in plan.values.values())
    for index, (low, high) in ((index, feature.domain) for feature in features for index in feature.slots):
        slot = plan.model.schema.slots[index]
        if slot.kind is Kind.CATEGORY:
            # An unsigned type needs one more value, for an unseen category.
            low, high = 0, len(slot.categories) - (lowest < 0)
        if low < lowest or high > highest:
            raise DapgcError(
                f"{int_type} cannot hold column {slot.name!r}, whose integers run from {low} to {high}"
            )


def interface(plan: Plan) -> dict[str, Any]:
    """Each constant is its name without the prefix, its value and a comment."""
    schema = plan.model.schema
    used = set(plan.used_slots)
    words = distinct(constant_word(slot.name, index) for index, slot in enumerate(schema.slots))
    category_names = iter(
        distinct(
            f"{word}_{constant_word(category, code)}"
            for word, slot in zip(words, schema.slots, strict=True)
            for code, category in enumerate(slot.categories)
        )
    )
    class_names = distinct(constant_word(label, index) for index, label in enumerate(schema.labels))
    return {
        "slots": [
            (f"SLOT_{word}", index, f"{c_comment(slot.name)}: {_meaning(slot, index in used)}")
            for index, (word, slot) in enumerate(zip(words, schema.slots, strict=True))
        ],
        "exponents": [
            (word, slot.exponent)
            for word, slot in zip(words, schema.slots, strict=True)
            if slot.kind is Kind.NUMBER
        ],
        "categories": [
            (f"CATEGORY_{name}", code, c_comment(slot.categories[code]))
            for slot in schema.slots
            for code, name in enumerate(islice(category_names, len(slot.categories)))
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
        power = abs(slot.exponent)
        unit = (
            f"integer = value {'*' if slot.exponent < 0 else '/'} {2**power if power < 31 else f'2^{power}'}"
        )
    return unit if used else f"{unit}; not read by this model"
