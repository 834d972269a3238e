"""What the columns of a log of samples are: channels, a clock, or what tells recordings and groups apart."""

import re
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from dapgc.errors import DapgcError
from dapgc.limits import MAX_CLASSES
from dapgc.model.breaks import Breaks
from dapgc.model.schema import Kind
from dapgc.table import pending
from dapgc.table.columns import Texts, values_or_codes
from dapgc.table.infer import clocks, looks
from dapgc.table.pending import PendingSlot
from dapgc.table.row_order import changed, lies_in_blocks, lies_in_runs
from dapgc.table.source import Source, made_up_names
from dapgc.table.spelling import quoted, words

_RECORDING_NAME = re.compile(
    r"(rec|record|take|segment|capture|clip|file|filename|series|episode|repetition|rep|window)"
    r"( ?(id|number|num|no|nr|#|name|index|idx))?|.+ id"
)
_FEWEST_UNNAMED_GROUPS = 3


def names_recordings(name: str) -> bool:
    return looks.names_subjects(name) or bool(_RECORDING_NAME.fullmatch(" ".join(words(name))))


class LogColumns:
    """Settles the slots of a log. `starts` marks the first row of each recording, and gains more of them.

    A table read `like` another keeps that one's channels.
    """

    def __init__(
        self,
        contents: dict[PendingSlot, NDArray | Texts],
        classes: NDArray[np.int32],
        starts: NDArray[np.bool_],
        source: Source,
        like: bool,
    ) -> None:
        self.classes, self.starts, self.source, self.like = classes, starts, source, like
        is_array = not source.named and not source.is_file
        self.open: dict[PendingSlot, NDArray | Texts] = {}
        for each, content in contents.items():
            each.vouched |= is_array and not like and not isinstance(content, Texts)
            if not each.vouched and not (like and each.slot.kind is not Kind.IGNORED):
                self.open[each] = content
            elif each.slot.kind is Kind.CATEGORY:
                raise DapgcError(f"windows take numbers, so {quoted(each.slot.name)} cannot be categories")
        self.label_changes = changed(classes) & lies_in_runs(classes)
        self.constants: dict[PendingSlot, NDArray | Texts] = {}

    def _find_breaks(self, columns: list[str]) -> Breaks:
        columns = columns + self._cut_by(lambda name, _: names_recordings(name))
        # A coarse clock would pass for the numbers of recordings, so it is looked for before them.
        breaks = self._by_clock()
        columns += self._cut_by(lambda _, content: self._numbers_recordings(content))
        return replace(breaks, columns=tuple(columns))

    def _cut_by(self, test: Callable[[str, NDArray | Texts], bool]) -> list[str]:
        found = [
            each for each, rows in self.open.items() if test(each.slot.name, rows) and lies_in_runs(rows)
        ]
        for each in found:
            each.ignore("recordings")
            self.constants[each] = self.open.pop(each)
            self.starts |= changed(self.constants[each])
        return [each.slot.name for each in found]

    def _follow(self, breaks: Breaks) -> None:
        """Cut the rows as those of an earlier table were."""
        for each, content in self.open.items():
            if each.slot.name in breaks.columns:
                self.starts |= changed(content)
            elif each.slot.name == breaks.clock:
                self._cut_at_gaps(content, breaks.max_step)

    def settle(self, breaks: Breaks | None, named: list[str]) -> Breaks:
        """Cut the rows, and keep as channels the numbers that vary within a recording.

        `breaks` are those of an earlier table. `starts` already follows the columns that the user `named`.
        """
        if breaks:
            self._follow(breaks)
        else:
            breaks = self._find_breaks(list(dict.fromkeys(named)))
        inside = ~(self.starts | self.label_changes)
        for each, content in self.open.items():
            if isinstance(content, np.ndarray) and not np.isfinite(content).any():
                each.ignore("empty", unasked=not self.like)
            elif not (changed(content) & inside).any():
                each.ignore("constant through each recording", unasked=not self.like)
                self.constants[each] = content
            elif isinstance(content, Texts):
                each.ignore("text", unasked=not self.like)
        return breaks

    def groups(self, breaks: Breaks, notes: list[str]) -> tuple[NDArray[np.int32] | None, Breaks]:
        """From a column that names subjects, or else one whose values each span several classes."""
        firsts = np.flatnonzero(self.starts | self.label_changes)
        lengths = np.diff(firsts, append=len(self.classes))
        named: dict[PendingSlot, NDArray] = {}
        others: dict[PendingSlot, NDArray] = {}
        for each, content in self.constants.items():
            values = values_or_codes(content)[firsts]
            levels, codes = np.unique(values, return_inverse=True)
            pairs = np.unique(codes * MAX_CLASSES + self.classes[firsts])
            spans_classes = 2 * np.count_nonzero(np.bincount(pairs // MAX_CLASSES) > 1) > len(levels)
            if looks.names_people(each.slot.name) and looks.names_subjects(each.slot.name):
                named |= {each: codes.repeat(lengths)} if len(levels) > 1 else {}
            elif spans_classes and len(levels) >= _FEWEST_UNNAMED_GROUPS:
                (named if names_recordings(each.slot.name) else others)[each] = codes.repeat(lengths)
        for candidates in named, others:
            if (groups := pending.choose_groups(candidates, self.classes, notes)) is not None:
                name = next(each.slot.name for each in candidates if each.why_ignored == "groups")
                self.starts |= changed(groups)
                return groups, replace(breaks, columns=tuple(dict.fromkeys((*breaks.columns, name))))
        return None, breaks

    def _numbers_recordings(self, content: NDArray | Texts) -> bool:
        """Whether it has a new value whenever the label changes in mid-file, and keeps each for a while."""
        values = values_or_codes(content)
        relabelled = self.label_changes & ~self.starts
        if np.count_nonzero(relabelled) < 2 or not changed(values)[relabelled].all():
            return False
        return lies_in_blocks(values)

    def _by_clock(self) -> Breaks:
        """The finest clock shows the gaps, or a counter if there is none."""
        rates = {}
        for each, content in self.open.items():
            is_unnamed = each.slot.name in made_up_names([each.column or 0])
            if rate := clocks.rate_of(each.slot.name, content, self.starts, is_unnamed or each.column == 0):
                rates[each] = rate
                each.ignore("sample counter" if rate.is_counter else "timestamp")
        contents = {each: self.open.pop(each) for each in rates}
        if not rates:
            return Breaks()
        clock = min(
            rates, key=lambda each: (rates[each].is_counter, -changed(contents[each]).mean().round(1))
        )
        is_counter, step, max_step = rates[clock]
        self._cut_at_gaps(contents[clock], max_step)
        unit = " s" if isinstance(contents[clock], Texts) else ""
        what = "sample counter" if is_counter else f"clock, {step:.3g}{unit} a sample"
        clock.ignore(f"{what}; a jump of over {max_step:.3g}{unit} starts a recording")
        return Breaks(clock=clock.slot.name, step=step, max_step=max_step)

    def _cut_at_gaps(self, content: NDArray | Texts, max_step: float) -> None:
        if (times := clocks.times_of(content)) is not None:
            self.starts |= clocks.are_gaps(clocks.steps_of(times), max_step)
