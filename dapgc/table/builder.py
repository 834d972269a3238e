"""A source's rows as a Table to learn from."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dapgc.errors import DapgcError
from dapgc.model.breaks import Breaks
from dapgc.model.schema import Kind, LabelType, Schema
from dapgc.runtime.values import category_key, category_spelling
from dapgc.table import pending, row_order
from dapgc.table.columns import ColumnCollector, Texts, as_texts
from dapgc.table.folders import SPLITS, file_labels, labels_note
from dapgc.table.infer import channels, file_target, kinds, roles, target, totals
from dapgc.table.infer.window_hint import window_hint
from dapgc.table.initial_slots import fresh_inputs, inputs_like, options_by_column
from dapgc.table.label_types import with_label_type
from dapgc.table.matching import name_by_position
from dapgc.table.number_types import narrowest
from dapgc.table.origins import RowOrigins
from dapgc.table.pending import PendingSlot
from dapgc.table.source import Chunk, NestedValues, Source
from dapgc.table.spelling import quoted
from dapgc.table.text.numbers import NumberFormat
from dapgc.table.types import ReadOptions, Table
from dapgc.table.vocabulary import Vocabulary, label_key, label_spelling
from dapgc.wording import counted


@dataclass
class SeparateColumns:
    """The labels, weights and groups that were passed apart from the data."""

    target: str | None = None
    labels: Texts | None = None
    weights: NDArray | None = None
    groups: Texts | None = None
    label_type: LabelType = LabelType.STR


def build_table(
    source: Source, options: ReadOptions, like: Schema | None, given: SeparateColumns, breaks: Breaks | None
) -> Table:
    """`like` and `breaks` are those of an earlier table."""
    return _Builder(name_by_position(source, like) if like else source, options, like, given).build(breaks)


class _Builder:
    def __init__(
        self, source: Source, options: ReadOptions, like: Schema | None, given: SeparateColumns
    ) -> None:
        self.source, self.options, self.like, self.given = source, options, like, given
        self.number_format = NumberFormat(source.decimal, options.missing)
        self.notes = list(source.notes)
        self.weight = self._column(options.weight, "for the weights")
        self.group = self._column(options.group, "for the groups")
        self.recording = self._column(options.recording, "for the recordings")
        if options.recording and not options.stream:
            raise DapgcError("--recording applies only with --window")
        self.origins = RowOrigins(source, with_places=options.stream)
        self.options_by_column = {} if like else options_by_column(source, options)
        self.file_labels: list[str] | None = None
        self.target, self.target_is_guess = self._target()
        self.inputs = (
            inputs_like(source, options, like)
            if like
            else fresh_inputs(source, self.options_by_column, self.target)
        )
        self.collectors: dict[int, ColumnCollector] = {}
        self.kept_rows: NDArray | None = None

    def _column(self, name: str | None, purpose: str) -> int | None:
        """A table read like another, for validation, need not have weights or groups."""
        if name is None:
            return None
        return self.source.find(name) if self.like else self.source.require(name, purpose)

    def _target(self) -> tuple[int | None, bool]:
        """The column, if the labels are in one, and whether it is only a guess."""
        if self.like:
            self.file_labels = file_target.known_file_labels(self.source, self.like, self.options.target)
        if self.given.labels is not None or self.file_labels:
            return None, False
        name = self.options.target or (self.like and self.like.target)
        taken = {column for column, role in self.options_by_column.items() if role != "categorical"}
        if name:
            column = self.source.require(name, "for the target")
            if column in taken:
                raise DapgcError(
                    f"column {quoted(name)} is given to both --target and --{self.options_by_column[column]}"
                )
            return column, False
        named = target.target_by_name(self.source, taken)
        if named is None and self.source.files:
            self.file_labels = file_labels(self.source.files)
            return None, False
        free = [column for column in range(len(self.source.names)) if column not in taken]
        if not free:
            raise DapgcError("no column is left for the target")
        return (free[-1], True) if named is None else (named, False)

    def build(self, earlier_breaks: Breaks | None) -> Table:
        last_chunk = self._collect()
        columns = {index: collector.finish() for index, collector in self.collectors.items()}
        if self.source.is_file and not self.options.stream:
            totals.refuse_total_caption(last_chunk, self.source.names)
            numbers = ((self.source.names[i], v) for i, v in columns.items() if isinstance(v, np.ndarray))
            totals.refuse_sums(last_chunk, numbers)
        by_file = self._labels_of_files(self.file_labels, columns) if self.file_labels else None
        labelled = by_file or self._texts(columns, self.target) or self.given.labels
        assert labelled is not None
        others = self._other_targets(columns, labelled)
        name, labels, classes = self._classes(labelled)
        weights = self._weights(self.given.weights if self.weight is None else columns[self.weight])
        groups = self._groups(self._texts(columns, self.group) or self.given.groups)
        recorded = self._texts(columns, self.recording)
        contents = {
            each: self._checked(each, self.collectors[each.column], columns.pop(each.column))
            for each in self.inputs
            if each.column in columns and each.column not in (self.weight, self.group, self.recording)
        }
        starts, breaks = self.origins.starts(self.kept_rows), None
        if self.options.stream:
            for codes in (groups, recorded and self._kept(recorded.codes)):
                starts |= codes is not None and row_order.changed(codes)
            log = channels.LogColumns(contents, classes, starts, self.source, self.like is not None)
            named = [self.source.names[at] for at in (self.group, self.recording) if at is not None]
            breaks = log.settle(earlier_breaks, named)
            if groups is None:
                groups, breaks = log.groups(breaks, self.notes)
        else:
            subjects = self._settle(contents, classes, starts, name if others else None)
            if groups is None:
                groups = pending.choose_groups(subjects, classes, self.notes)
        for each, content in contents.items():
            self.notes += each.fill(content, self.source.decimal, self.options.keep_case)
        if not self.like:
            pending.require_an_input(self.inputs)
        schema = Schema(
            tuple(each.slot for each in self.inputs), name, labels, decimal=self.source.convention
        )
        label_type = self.given.label_type if self.target is None else self.source.label_type(self.target)
        table = Table(
            with_label_type(schema, self.like.label_type if self.like else label_type),
            tuple(None if each.slot.kind is Kind.IGNORED else each.values for each in self.inputs),
            classes,
            weights,
            groups,
            tuple(each.reading for each in self.inputs),
            tuple(self.notes),
            tuple(each.warning for each in self.inputs if each.warning),
            tuple(at for at, each in enumerate(self.inputs) if each.vouched and each.values is not None),
            others,
        )
        if breaks is None:
            return table
        firsts = np.flatnonzero(starts) if self.kept_rows is None else self.kept_rows[starts]
        places = tuple(map(self.origins.place, firsts.tolist()))
        return replace(
            table, recordings=starts.cumsum(dtype=np.int32) - 1, recording_places=places, breaks=breaks
        )

    def _settle(
        self,
        contents: dict[PendingSlot, NDArray | Texts],
        classes: NDArray,
        starts: NDArray,
        guess: str | None,
    ) -> dict[PendingSlot, NDArray]:
        """A log read as a plain table gets a hint, also if its order raises a question."""
        if self.like or not self.source.is_file:
            return pending.settle(contents, classes, self.source, self.like is not None, guess)
        try:
            subjects = pending.settle(contents, classes, self.source, False, guess)
        except DapgcError as error:
            raise DapgcError("; ".join([str(error), *window_hint(contents, classes, starts)])) from error
        self.notes += window_hint(contents, classes, starts)
        return subjects

    def _labels_of_files(self, labels: list[str], columns: dict[int, NDArray | Texts]) -> Texts:
        """From their names, unless a column turns out to hold labels."""
        free = {each.column: each for each in self.inputs if each.column in columns and not each.vouched}
        contents = {column: columns[column] for column in free if column is not None and not self.like}
        by_name = Texts.of(pl.Series(labels))
        names_differ = len(by_name.values) > 1 and not set(map(str.lower, labels)) <= SPLITS
        self.target, doubt = file_target.label_column(
            self.source, contents, self.number_format, self.options.stream, names_differ
        )
        if self.target is not None:
            self.inputs.remove(free[self.target])
            self.target_is_guess = True
            return as_texts(columns[self.target])
        if len(by_name.values) < 2 and not self.like:
            raise file_target.one_label_error(labels[0])
        self.given.target = self.source.unused_name("class")
        self.notes += [labels_note(labels), *doubt]
        return Texts(by_name.values, by_name.codes[self.origins.files()])

    @staticmethod
    def _texts(columns: dict[int, NDArray | Texts], index: int | None) -> Texts | None:
        found = None if index is None else columns[index]
        return found if isinstance(found, Texts) else None

    def _collect(self) -> Chunk:
        as_text = {each.column: each.slot.kind is Kind.CATEGORY for each in self.inputs}
        as_text |= {self.weight: False, self.group: True, self.recording: True, self.target: True}
        self.collectors = {
            i: ColumnCollector(i, self.number_format, text) for i, text in as_text.items() if i is not None
        }
        last = self._read(list(self.collectors), self.origins)
        again = [collector for collector in self.collectors.values() if collector.must_reread]
        for collector in again:
            collector.must_reread = False
        if again:
            self._read([collector.index for collector in again])
        return last

    def _read(self, indices: list[int], origins: RowOrigins | None = None) -> Chunk:
        """Gives the last chunk."""
        for chunk in self.source.read({g.index for g in self.collectors.values() if g.as_text}):
            if origins:
                origins.add(chunk)
            for index in [index for index in indices if index in self.collectors]:
                try:
                    self.collectors[index].add(chunk)
                except NestedValues:
                    guessed = [each for each in self.inputs if each.column == index and not each.settled]
                    if not guessed:
                        raise
                    guessed[0].ignore("lists or objects", unasked=True)
                    del self.collectors[index]
        return chunk

    def _place(self, row: int) -> str:
        """For a message: reads the source again as far as that row."""
        for chunk in self.source.chunks(()):
            if row < chunk.size:
                break
            row -= chunk.size
        return chunk.place(row)

    def _kept(self, values: NDArray) -> NDArray:
        return values if self.kept_rows is None else values[self.kept_rows]

    def _other_targets(self, columns: dict[int, NDArray | Texts], labels: Texts) -> tuple[str, ...]:
        """Where the target is a guess, what else it might be. A guess that is no plain label is refused."""
        if self.target is None or not self.target_is_guess:
            return ()
        free = {self.source.names[at]: columns[at] for at in sorted(columns) if at != self.target}
        others = target.likely_targets(free, self.number_format)
        changes_too_often = self.options.stream and not row_order.lies_in_runs(labels)
        if changes_too_often or not target.is_plainly_label(labels, self.number_format):
            raise target.ask_for_target(self.source.names[self.target], others)
        return others

    def _classes(self, texts: Texts) -> tuple[str, tuple[str, ...], NDArray[np.int32]]:
        if self.like:
            name = self.like.target
        else:
            name = self.given.target or "class" if self.target is None else self.source.names[self.target]
        if not (
            self.like or self.file_labels or self.target_is_guess or self.target in self.options_by_column
        ):
            target.refuse_unless_classes(texts, name, self.number_format, trusted=self.target is None)
        target.refuse_too_many_classes(int((texts.values != "").sum()), name)

        spellings = list(map(label_spelling, texts.values))
        labels = Vocabulary(
            texts, spellings, self.like.labels if self.like else (), label_key, self.options.keep_case
        )
        labels.refuse_doubtful_case(name)
        self.notes += labels.notes(name)
        for label in sorted(set(labels.names) & {f"{label}.0" for label in labels.names})[:1]:
            self.notes.append(f"the labels {quoted(label[:-2])} and {quoted(label)} are different classes")
        unlabelled = np.flatnonzero(labels.codes < 0)
        if len(unlabelled) == len(labels.codes):
            raise DapgcError(f"the target {quoted(name)} is empty in every {self.source.row_noun}")
        if len(unlabelled):
            self.kept_rows = np.flatnonzero(labels.codes >= 0)
            first = self._place(int(unlabelled[0]))
            count = counted(len(unlabelled), self.source.row_noun)
            self.notes.append(f"left out {count} with an empty label, first at {first}")
        if len(labels.names) < 2:
            raise DapgcError(f"the target {quoted(name)} has only one class, {quoted(labels.names[0])}")
        return name, labels.names, self._kept(labels.codes).astype(np.int32)

    def _refuse_rows(self, faulty: NDArray[np.bool_], problem: str) -> None:
        for row in self._kept(np.arange(len(faulty)))[self._kept(faulty)][:1]:
            raise DapgcError(f"{self._place(int(row))}: {problem}")

    def _weights(self, values: NDArray | Texts | None) -> NDArray[np.float64] | None:
        if values is None:
            return None
        if isinstance(values, Texts):
            raise self._number_error(self.collectors[self.weight or 0], "correct it")
        self._refuse_rows(~np.isfinite(values) | (values < 0), "a weight must be a number, zero or more")
        if not self._kept(values).any():
            raise DapgcError("every weight is zero; at least one must be non-zero")
        return self._kept(values).astype(np.float64)

    def _groups(self, texts: Texts | None) -> NDArray[np.int32] | None:
        if texts is None:
            return None
        spellings = [
            category_spelling(text, self.source.decimal) or label_spelling(text) for text in texts.values
        ]
        codes = Vocabulary(texts, spellings, (), category_key, self.options.keep_case).codes
        self._refuse_rows(codes < 0, "the group is empty")
        return self._kept(codes).astype(np.int32)

    def _number_error(self, collector: ColumnCollector, remedy: str) -> DapgcError:
        assert collector.first_word
        chunk, row = collector.first_word
        name, cell = self.source.names[collector.index], chunk.column(collector.index)[row]
        return self.number_format.number_error(chunk.place(row), name, cell, remedy)

    def _checked(
        self, each: PendingSlot, collector: ColumnCollector, content: NDArray | Texts
    ) -> NDArray | Texts:
        """The labelled rows of a column, unless it is numbers with a fault."""
        if isinstance(content, np.ndarray):
            return content if self.kept_rows is None else narrowest(content[self.kept_rows])
        if each.settled and each.slot.kind is Kind.NUMBER:
            raise self._number_error(collector, "correct it")
        may_be_numbers = not each.settled and not roles.plain_reason(each.slot.name, content)
        if may_be_numbers and kinds.are_faulty_numbers(content, self.number_format):
            raise self._number_error(collector, "correct it, give the column to --categorical or --drop")
        return content if self.kept_rows is None else content.take(self.kept_rows)
