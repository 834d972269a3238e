"""Settling what each column becomes in a model's schema."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from dapgc.errors import DapgcError
from dapgc.limits import MAX_CATEGORIES, MAX_CLASSES
from dapgc.model.schema import Kind, Slot
from dapgc.runtime.values import category_key, category_spelling
from dapgc.table.columns import Texts, as_texts
from dapgc.table.infer import roles
from dapgc.table.infer.looks import names_people
from dapgc.table.infer.roles import Role
from dapgc.table.source import Source
from dapgc.table.spelling import quoted
from dapgc.table.vocabulary import Vocabulary
from dapgc.wording import counted


@dataclass(eq=False)
class PendingSlot:
    """A slot whose kind is a guess, unless it is `settled` by an option, a dtype or an earlier schema.

    It is `vouched` for if an option says to learn from it, or if it is an array's numbers.
    """

    slot: Slot
    column: int | None
    settled: bool = False
    vouched: bool = False
    why_ignored: str = ""
    warning: str = ""
    values: NDArray | None = None

    def ignore(self, reason: str, unasked: bool = False) -> None:
        self.slot, self.why_ignored = Slot(self.slot.name, Kind.IGNORED), reason
        self.warning = f"column {quoted(self.slot.name)} is {self.reading}" if unasked else ""

    def fill(self, content: NDArray | Texts, decimal: str | None, keep_case: bool) -> list[str]:
        """Take the column's values, unless it is ignored. Gives notes on spellings that were merged."""
        if self.slot.kind is Kind.IGNORED:
            return []
        if isinstance(content, np.ndarray):
            self.values = content
            return []
        if len(content.values) > MAX_CATEGORIES:
            raise DapgcError(
                f"column {quoted(self.slot.name)} has {len(content.values):,} categories, more than the "
                f"limit of {MAX_CATEGORIES:,}; leave it out with --drop"
            )
        spellings = [category_spelling(text, decimal) for text in content.values]
        categories = Vocabulary(content, spellings, self.slot.categories, category_key, keep_case)
        self.slot = replace(self.slot, kind=Kind.CATEGORY, categories=categories.names)
        self.values = categories.codes
        if not categories.names:
            self.ignore("empty", unasked=True)
        return categories.notes(self.slot.name)

    @property
    def reading(self) -> str:
        if self.slot.kind is Kind.IGNORED or self.values is None:
            return f"ignored ({self.why_ignored})" if self.why_ignored else "ignored"
        if self.slot.kind is Kind.CATEGORY:
            text, missing = f"category ({counted(len(self.slot.categories), 'value')})", self.values < 0
        else:
            text, missing = "number", np.isnan(self.values if self.values.dtype.kind == "f" else [])
        return f"{text}, {np.count_nonzero(missing):,} missing" if np.any(missing) else text


def settle(
    contents: dict[PendingSlot, NDArray | Texts],
    classes: NDArray[np.int32],
    source: Source,
    like: bool,
    guessed_target: str | None,
) -> dict[PendingSlot, NDArray]:
    """Leave out what says nothing, and stop at what is ambiguous. Gives the codes of possible groups.

    A table read `like` another keeps that one's columns, so only its groups are open.
    """
    chooser = roles.RoleChooser(classes, list(contents.values()))
    is_array = not source.named and not source.is_file
    doubts, subjects = [], {}
    for each, content in contents.items():
        each.vouched |= is_array and not isinstance(content, Texts)
        if each.vouched or (like and each.slot.kind is not Kind.IGNORED):
            continue
        role, reason = chooser.role_of(each.slot.name, content)
        if role is Role.GROUP:
            each.ignore("id", unasked=not like)
            subjects[each] = as_texts(content).codes
        elif role is Role.AMBIGUOUS and not (is_array or like):
            doubts.append((each.slot.name, content, reason))
        elif role is Role.IGNORED and not each.settled:
            each.ignore(reason, unasked=True)
    if doubts:
        raise roles.ambiguity_error(doubts, source.is_file, guessed_target)
    return subjects


def choose_groups(
    subjects: dict[PendingSlot, NDArray], classes: NDArray[np.int32], notes: list[str]
) -> NDArray[np.int32] | None:
    """Of those that leave each class some rows to fit: people before sessions, and then the coarsest."""
    for each in sorted(subjects, key=lambda each: (not names_people(each.slot.name), subjects[each].max())):
        groups, name = subjects[each].astype(np.int32), quoted(each.slot.name)
        groups_by_class = np.bincount(np.unique(groups * np.int64(MAX_CLASSES) + classes) % MAX_CLASSES)
        if (groups_by_class[classes] > 1).mean() > 0.9:
            each.ignore("groups")
            each.warning = f"rows that share a value of {name} are held out together"
            return groups
        notes.append(f"a class lies within one value of {name}, so the accuracy may not hold on new ones")
    return None


def require_an_input(slots: list[PendingSlot]) -> None:
    if not slots:
        raise DapgcError("there is only one column, so nothing to learn from; check the --separator")
    if all(each.slot.kind is Kind.IGNORED for each in slots):
        reasons = ", ".join(f"{quoted(each.slot.name)} ({each.why_ignored})" for each in slots[:5])
        raise DapgcError(
            f"no column is left to learn from: {reasons}; keep one with --numeric or --categorical"
        )
